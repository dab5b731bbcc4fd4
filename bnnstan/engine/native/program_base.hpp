// Included last before stanc's output, to replace the base class of the program. Stan's own compiles sixteen
// forms of the log density; this one compiles the one that blocks.hpp needs. It holds no model logic.
#pragma once
#include "blocks.hpp"

namespace stan::model {

template <typename Program>
class program_base : public model_base {
  using Vector = Eigen::VectorXd;
  using Variables = Eigen::Matrix<math::var, -1, 1>;
  using Reals = std::vector<double>;
  using Ints = std::vector<int>;

  const Program& program() const { return static_cast<const Program&>(*this); }
  [[noreturn]] static void unused() { throw std::logic_error("This form of the program was not compiled."); }

 public:
  using model_base::model_base;

  math::var log_prob_jacobian(Variables& x, std::ostream* out) const override {
    return program().template log_prob<false, true>(x, out);
  }
  double log_prob_jacobian(Vector& x, std::ostream* out) const override {
    math::nested_rev_autodiff tape;
    Variables point = x;
    return log_prob_jacobian(point, out).val();
  }
  void write_array(rng_t& rng, Vector& x, Vector& values, bool transformed, bool generated,
                   std::ostream* out) const override {
    program().write_array(rng, x, values, transformed, generated, out);
  }

#define UNUSED_FORMS(name)                                                                   \
  double name(Reals&, Ints&, std::ostream*) const override { unused(); }                     \
  math::var name(std::vector<math::var>&, Ints&, std::ostream*) const override { unused(); }
  UNUSED_FORMS(log_prob)
  UNUSED_FORMS(log_prob_jacobian)
  UNUSED_FORMS(log_prob_propto)
  UNUSED_FORMS(log_prob_propto_jacobian)
#undef UNUSED_FORMS
  double log_prob(Vector&, std::ostream*) const override { unused(); }
  math::var log_prob(Variables&, std::ostream*) const override { unused(); }
  double log_prob_propto(Vector&, std::ostream*) const override { unused(); }
  math::var log_prob_propto(Variables&, std::ostream*) const override { unused(); }
  double log_prob_propto_jacobian(Vector&, std::ostream*) const override { unused(); }
  math::var log_prob_propto_jacobian(Variables&, std::ostream*) const override { unused(); }
  void write_array(rng_t&, Reals&, Ints&, Reals&, bool, bool, std::ostream*) const override { unused(); }
};

}  // namespace stan::model

#define model_base_crtp program_base
