// Weights and biases are normal(0, prior_scale), up to a constant.
// to_vector() would read better, but loses the fast memory layout.
real sum_of_squares = sum(square(W_in)) + sum(square(b_in)) + sum(square(W_out))
                      + sum(square(b_out)) + sum(square(W_direct)) + sum(square(beta));
for (l in 1:(L - 1)) {
  sum_of_squares += sum(square(W_hidden[l])) + sum(square(b_hidden[l]));
}
target += prior_weight * -0.5 * sum_of_squares / square(prior_scale);

// Groups: standard normal effects, and half-normal sds.
if (S > 0) {
  target += prior_weight * -0.5 * (sum(square(b_level)) + sum(square(W_level)) + sum(square(b_slope))
                                   + sum(square(level_scale)) + sum(square(slope_scale)));
}

// Heavy tails let a few things matter much while the rest shrink away.
if (learn_scales) {
  target += prior_weight * (heavy_tailed(input_scale, 3) + heavy_tailed(network_scale, 2) + heavy_tailed(direct_scale, 2));
  target += prior_weight * (lognormal_lpdf(interaction_scale | 0, 0.3) + lognormal_lpdf(layer_scale | 0, 0.7));
}
if (is_screened) target += prior_weight * heavy_tailed(rest_scale, 2);
if (R > 0) {
  target += prior_weight * (heavy_tailed(curve_scale, 3) + heavy_tailed(curves_scale, 2));
  target += prior_weight * lognormal_lpdf(smoothness | 0, 0.3);
}
