// What the learned scales multiply each weight by. The plain network's gains are all 1.
vector[F] to_network = rep_vector(1, F);
vector[F] to_heads = rep_vector(1, F);
vector[hidden_cols] hidden_gain = rep_vector(1, hidden_cols);
vector[heads] network_gain = rep_vector(1, heads);
vector[heads] direct_gain = rep_vector(1, heads);
real first_gain = 1;
if (learn_scales) {
  if (L > 0) first_gain = 1.5 * layer_scale[1] / sqrt(max(1, Q + S));
  if (L > 1) hidden_gain = rep_vector(1.5 * layer_scale[2] / sqrt(hidden_rows), hidden_cols);
  network_gain = network_scale / sqrt(max(1, last_width));
  direct_gain = direct_scale / sqrt(max(1, Q + S));
  to_heads = input_scale[feature_column];
  if (is_screened) to_heads = to_heads .* (leading_gain + rest_scale[1] * is_rest);
  to_network = first_gain * to_heads .* interaction_scale[feature_column];
}
if (R > 0) {
  vector[F] curve = is_cosine .* curve_scale[feature_curve] .* exp(-smoothness[1] * log_harmonic);
  to_heads = to_heads .* (1 - is_cosine + curves_scale[1] * curve);
  to_network = to_network .* (1 - is_cosine + curves_scale[2] * curve);
}
