// Included ahead of CmdStan's main.cpp, so that CmdStan's methods see the row blocks as one model.
// CmdStan's data file gives only the number of blocks; their data are in ../block-0.json and so on.
#include "blocks.hpp"

#include <stan/io/json/json_data.hpp>

#include <fstream>

stan::model::model_base& new_model(stan::io::var_context&, unsigned int, std::ostream*);

namespace bridge {

struct Blocked final : stan::model::model_base_crtp<Blocked> {
  using Names = std::vector<std::string>;
  const std::vector<size_t> blocks;
  const Model& first;

  explicit Blocked(const std::vector<size_t>& addresses)
      : model_base_crtp(reinterpret_cast<Model*>(addresses[0])->num_params_r()),
        blocks(addresses),
        first(*reinterpret_cast<Model*>(addresses[0])) {}

  template <bool, bool Jacobian, typename Scalar>
  Scalar log_prob(Eigen::Matrix<Scalar, -1, 1>& position, std::ostream* = nullptr) const {
    return mean_log_density<Jacobian>(blocks, position);
  }
  template <bool, bool Jacobian, typename Scalar>
  Scalar log_prob(std::vector<Scalar>& position, std::vector<int>&, std::ostream* = nullptr) const {
    return mean_log_density<Jacobian, Scalar>(blocks, stan::math::to_vector(position));
  }

  // All blocks have the same parameters, so the first answers the rest.
  std::string model_name() const { return first.model_name(); }
  Names model_compile_info() const { return first.model_compile_info(); }
  void get_param_names(Names& names, bool a, bool b) const { first.get_param_names(names, a, b); }
  void get_dims(std::vector<std::vector<size_t>>& dims, bool a, bool b) const { first.get_dims(dims, a, b); }
  void constrained_param_names(Names& names, bool a, bool b) const { first.constrained_param_names(names, a, b); }
  void unconstrained_param_names(Names& names, bool a, bool b) const { first.unconstrained_param_names(names, a, b); }
  void transform_inits(const stan::io::var_context& values, std::vector<int>& ints, std::vector<double>& reals,
                       std::ostream* out) const { first.transform_inits(values, ints, reals, out); }
  template <typename... Arguments>
  void transform_inits(Arguments&&... arguments) const { first.transform_inits(arguments...); }
  template <typename... Arguments>
  void write_array(Arguments&&... arguments) const { first.write_array(arguments...); }
  template <typename... Arguments>
  void unconstrain_array(Arguments&&... arguments) const { first.unconstrain_array(arguments...); }
};

}  // namespace bridge

stan::model::model_base& new_blocked_model(stan::io::var_context& data, unsigned int seed, std::ostream* out) {
  std::vector<size_t> blocks;
  for (int block = 0; block < data.vals_i("blocks")[0]; ++block) {
    std::ifstream file("../block-" + std::to_string(block) + ".json");
    stan::json::json_data block_data(file);
    blocks.push_back(reinterpret_cast<size_t>(&new_model(block_data, seed, out)));
  }
  return *new bridge::Blocked(blocks);
}

#define new_model new_blocked_model
