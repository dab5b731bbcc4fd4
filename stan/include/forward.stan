// f holds the network's outputs, and mu the mean of each row.
vector[D] input_gain = rep_vector(1, D);
vector[L + 1] gain = rep_vector(1, L + 1);
if (learn_scales) {
  input_gain = input_scale;
  gain = layer_scale .* fan_in_gain;
}
matrix[N, heads] f = network(X, width, W_in, b_in, W_hidden, b_hidden, W_out, b_out, input_gain, gain);
vector[N] mu = f[:, 1] + X_linear * beta;
