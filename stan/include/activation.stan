// The activation is outer * unit(inner * z) + shift. This file is the only place that names it.
// tanh(z) = 2 * inv_logit(2 * z) - 1, a form that is several times faster than Stan's tanh.

matrix unit(matrix z) {
  return inv_logit(z);
}

/** outer, inner and shift. They are folded into the weights, where they cost nothing. */
vector activation_constants() {
  return [2, 2, -1]';
}
