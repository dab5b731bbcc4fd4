// Included ahead of CmdStan's main.cpp, so that CmdStan's methods see the row blocks as one model of a
// vector x, where origin + unit * x is the program's unconstrained position. It holds no model logic.
// CmdStan's data file gives origin, unit and the number of blocks, whose data are in ../block-0.json and so on.
#include "blocks.hpp"

#include <stan/io/json/json_data.hpp>

#include <fstream>

stan::model::model_base& new_model(stan::io::var_context&, unsigned int, std::ostream*);

namespace bridge {

struct Blocked final : stan::model::model_base_crtp<Blocked> {
  using Names = std::vector<std::string>;
  const Eigen::VectorXd origin, unit;
  std::vector<size_t> blocks;

  Blocked(stan::io::var_context& data, unsigned int seed, std::ostream* out)
      : model_base_crtp(data.vals_r("origin").size()),
        origin(stan::math::to_vector(data.vals_r("origin"))),
        unit(stan::math::to_vector(data.vals_r("unit"))) {
    for (int block = 0; block < data.vals_i("blocks")[0]; ++block) {
      std::ifstream file("../block-" + std::to_string(block) + ".json");
      stan::json::json_data block_data(file);
      blocks.push_back(reinterpret_cast<size_t>(&new_model(block_data, seed, out)));
    }
  }

  template <bool, bool Jacobian, typename Scalar>
  Scalar log_prob(Eigen::Matrix<Scalar, -1, 1>& x, std::ostream* = nullptr) const {
    return mean_log_density<Scalar>(blocks, stan::math::add(origin, stan::math::elt_multiply(unit, x)));
  }
  template <bool, bool Jacobian, typename Scalar>
  Scalar log_prob(std::vector<Scalar>& values, std::vector<int>&, std::ostream* = nullptr) const {
    Eigen::Matrix<Scalar, -1, 1> x = stan::math::to_vector(values);
    return log_prob<false, Jacobian>(x);
  }

  // x has no constraints, and starts at 0.
  void write_array(stan::rng_t&, Eigen::VectorXd& x, Eigen::VectorXd& values, bool, bool, std::ostream*) const { values = x; }
  void write_array(stan::rng_t&, std::vector<double>& x, std::vector<int>&, std::vector<double>& values, bool, bool,
                   std::ostream*) const { values = x; }
  void transform_inits(const stan::io::var_context&, std::vector<int>&, std::vector<double>&, std::ostream*) const {}
  template <typename... Unused>
  void transform_inits(Unused&&...) const {}
  template <typename... Unused>
  void unconstrain_array(Unused&&...) const {}

  std::string model_name() const { return "bnnstan"; }
  Names model_compile_info() const { return {}; }
  void get_param_names(Names& names, bool, bool) const { names = {"x"}; }
  void get_dims(std::vector<std::vector<size_t>>& dims, bool, bool) const { dims = {{num_params_r()}}; }
  void constrained_param_names(Names& names, bool, bool) const {
    for (size_t i = 1; i <= num_params_r(); ++i) names.push_back("x." + std::to_string(i));
  }
  void unconstrained_param_names(Names& names, bool, bool) const { constrained_param_names(names, false, false); }
};

}  // namespace bridge

stan::model::model_base& new_blocked_model(stan::io::var_context& data, unsigned int seed, std::ostream* out) {
  return *new bridge::Blocked(data, seed, out);
}

#define new_model new_blocked_model
