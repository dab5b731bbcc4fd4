// A C interface to a compiled Stan program, for ctypes. It holds no model logic.
// It is included ahead of stanc's output, so that one compile serves both the
// shared library and the CmdStan executable.
#include "blocks.hpp"

#include <stan/io/array_var_context.hpp>
#include <tbb/task_arena.h>

#include <cstring>
#include <map>
#include <string>
#include <vector>

stan::model::model_base& new_model(stan::io::var_context&, unsigned int, std::ostream*);

#ifdef _WIN32
#define BRIDGE extern "C" __declspec(dllexport)
#else
#define BRIDGE extern "C" __attribute__((visibility("default")))
#endif

namespace bridge {

using Vector = Eigen::VectorXd;

// The text of the calling thread's last error or listing.
inline thread_local std::string text;

// Stan gives each of TBB's threads a tape, unless its id is on a list. The thread that loaded this library stays
// on that list after it ends, so a worker that inherits its id would have no tape.
struct TapeForEachThread final : tbb::task_scheduler_observer {
  TapeForEachThread() { observe(true); }
  ~TapeForEachThread() { observe(false); }
  void on_scheduler_entry(bool) override { thread_local stan::math::ChainableStack tape; }
};

// Exceptions must not cross into Python. Status 1 is Stan rejecting a value.
template <typename Action>
int guarded(Action action) {
  try {
    action();
    return 0;
  } catch (const std::domain_error& error) {
    text = error.what();
    return 1;
  } catch (const std::exception& error) {
    text = error.what();
    return 2;
  }
}

BRIDGE const char* bridge_text() { return text.c_str(); }

// Variable i has ranks[i] dimensions, taken in turn from `shapes`, and column-major values.
BRIDGE int bridge_create(int count, const char** names, const int* is_int, const int* ranks,
                         const int* shapes, const double** values, Model** model) {
  return guarded([&] {
    std::vector<std::string> keys[2];
    std::vector<std::vector<size_t>> dimensions[2];
    std::vector<double> reals;
    std::vector<int> ints;
    for (int i = 0; i < count; shapes += ranks[i++]) {
      size_t size = 1;
      for (int axis = 0; axis < ranks[i]; ++axis) size *= shapes[axis];
      keys[is_int[i]].emplace_back(names[i]);
      dimensions[is_int[i]].emplace_back(shapes, shapes + ranks[i]);
      if (is_int[i])
        ints.insert(ints.end(), values[i], values[i] + size);
      else
        reals.insert(reals.end(), values[i], values[i] + size);
    }
    stan::io::array_var_context data(keys[0], reals, dimensions[0], keys[1], ints, dimensions[1]);
    *model = &new_model(data, 0, nullptr);
  });
}

BRIDGE void bridge_destroy(Model* model) { delete model; }

// One line for each unconstrained coordinate, such as "W_in.2.1".
BRIDGE const char* bridge_coordinates(const Model* model) {
  std::vector<std::string> names;
  model->unconstrained_param_names(names, false, false);
  text.clear();
  for (const auto& name : names) text += name + "\n";
  return text.c_str();
}

// One line for each variable written: its name, then its dimensions.
BRIDGE const char* bridge_variables(const Model* model, int generated) {
  std::vector<std::string> names;
  std::vector<std::vector<size_t>> shapes;
  model->get_param_names(names, false, generated);
  model->get_dims(shapes, false, generated);
  text.clear();
  for (size_t i = 0; i < names.size(); ++i) {
    text += names[i];
    for (size_t length : shapes[i]) text += " " + std::to_string(length);
    text += "\n";
  }
  return text.c_str();
}

// Writes the gradient, then the log density, each averaged over `count` models.
BRIDGE int bridge_gradient(const size_t* models, int count, int threads,
                           const double* position, double* out) {
  thread_local stan::math::ChainableStack tape;
  static TapeForEachThread observer;
  thread_local std::map<int, tbb::task_arena> arenas;
  int status = 0;
  const auto differentiate = [&] {
    status = guarded([&] {
      const std::vector<size_t> blocks(models, models + count);
      const int size = reinterpret_cast<const Model*>(models[0])->num_params_r();
      stan::math::nested_rev_autodiff nested;
      // Copies of one leaf stay off the tape. Putting each on it, as stan::math::gradient does, costs a tenth.
      std::vector<stan::math::vari> leaves(size, stan::math::vari(0.0, false));
      Eigen::Matrix<stan::math::var, -1, 1> x(size);
      for (int i = 0; i < size; ++i) {
        const_cast<double&>(leaves[i].val_) = position[i];
        x[i] = &leaves[i];
      }
      auto density = mean_log_density(blocks, x);
      stan::math::grad(density.vi_);
      for (int i = 0; i < size; ++i) out[i] = leaves[i].adj_;
      out[size] = density.val();
    });
  };
  if (count == 1)
    differentiate();
  else
    arenas.try_emplace(threads, threads).first->second.execute(differentiate);
  return status;
}

// For each of `count` positions, writes `length` outputs, starting with output number `first`.
BRIDGE int bridge_write(const Model* model, const double* positions, const unsigned* seeds,
                        int count, int generated, int first, int length, double* out) {
  return guarded([&] {
    const size_t size = model->num_params_r();
    Vector point, values;
    for (size_t i = 0; i < size_t(count); ++i) {
      auto rng = stan::services::util::create_rng(seeds[i], 0);
      point = Eigen::Map<const Vector>(positions + i * size, size);
      model->write_array(rng, point, values, false, generated, nullptr);
      std::memcpy(out + i * length, values.data() + first, length * sizeof(double));
    }
  });
}

BRIDGE int bridge_unconstrain(const Model* model, const double* values, int count,
                              int length, double* out) {
  return guarded([&] {
    const size_t size = model->num_params_r();
    Vector point;
    for (size_t i = 0; i < size_t(count); ++i) {
      model->unconstrain_array(Eigen::Map<const Vector>(values + i * length, length), point, nullptr);
      std::memcpy(out + i * size, point.data(), size * sizeof(double));
    }
  });
}

}  // namespace bridge
