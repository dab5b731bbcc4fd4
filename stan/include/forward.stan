// f holds the heads of each row, and mu the first head with the linear terms.
#include include/gains.stan

// One product gives the first hidden layer, the column held at 1, and the direct path.
matrix[F + 1, first_width + 1 + heads] W_first = rep_matrix(0, F + 1, first_width + 1 + heads);
W_first[F + 1, first_width + 1] = 1;
if (L > 0) {
  W_first[1:F, 1:first_width] = diag_pre_multiply(constants[2] * to_network, W_in);
  W_first[F + 1, 1:first_width] = constants[2] * b_in;
} else {
  W_first[F + 1, 2:] = b_out;
}
if (has_direct) {
  W_first[1:F, (first_width + 2):] = diag_post_multiply(diag_pre_multiply(to_heads, W_direct), direct_gain);
}
matrix[N, first_width + 1 + heads] first = features * W_first;

// A level's effect is added to the first head, and is an input of everything else.
real seed = b_out[1];
if (S > 0) {
  matrix[N, S] level_effect;
  for (s in 1:S) {
    level_effect[:, s] = look_up(b_level[(level_start[s] + 1):level_start[s + 1]], seen_level[s], new_level[s], seed + s);
  }
  matrix[S, first_width + 1 + heads] W_effect = rep_matrix(0, S, first_width + 1 + heads);
  if (L > 0) W_effect[:, 1:first_width] = constants[2] * first_gain * W_level[:, 1:first_width];
  W_effect[:, (first_width + 2):] = diag_post_multiply(W_level[:, (first_width + 1):], direct_gain);
  W_effect[:, first_width + 2] = rep_vector(1, S);
  first += level_effect * diag_pre_multiply(level_scale, W_effect);
}

matrix[N, heads] f = network(first, width, W_hidden, b_hidden, W_out, b_out, hidden_gain, network_gain, constants);
vector[N] mu = f[:, 1];
if (P > 0) mu += X_linear * beta;
if (U > 0) {
  matrix[N, U] slope_effect;
  for (u in 1:U) {
    int s = slope_group[u];
    slope_effect[:, u] = look_up(b_slope[(slope_start[u] + 1):slope_start[u + 1]], seen_level[s], new_level[s], seed - u);
  }
  mu += (slope_effect .* X_varying) * slope_scale;
}
