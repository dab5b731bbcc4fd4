// The mean log density of several instances of a program, spread over threads. It holds no model logic.
// reduce_sum is called here because, called in Stan, it takes the fast memory layout from all weights.
#pragma once
#include "aligned_arena.hpp"

#include <stan/model/model_header.hpp>

#include <vector>

namespace bridge {

using Model = stan::model::model_base;

struct BlockSum {
  template <typename Position>
  auto operator()(const std::vector<size_t>& addresses, size_t, size_t, std::ostream*,
                  const Position& position) const {
    Eigen::Matrix<stan::scalar_type_t<Position>, -1, 1> point = position;
    stan::scalar_type_t<Position> sum = 0;
    for (size_t address : addresses)
      sum += reinterpret_cast<const Model*>(address)->template log_prob<false, true>(point, nullptr);
    return sum;
  }
};

// The static form adds in a fixed order, so the number of threads does not change the result.
template <typename Scalar>
Scalar mean_log_density(const std::vector<size_t>& addresses, const Eigen::Matrix<Scalar, -1, 1>& position) {
  if (addresses.size() == 1) return BlockSum()(addresses, 0, 0, nullptr, position);
  return stan::math::reduce_sum_static<BlockSum>(addresses, 1, nullptr, position) / addresses.size();
}

}  // namespace bridge
