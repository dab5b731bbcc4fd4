// For generated quantities, after forward.stan. Outside the data, mu goes on from the edge with the slope
// that the fitted function has there, and drifts at random by as much as that slope varied within the data.
if (n_outside > 0) {
  matrix[n_outside, cols(first)] from_levels = first[outside] - features[outside] * W_first;
  matrix[n_outside, 5] level_back;
  mu[outside] -= f[outside, 1];
  for (k in 1:5) {
    matrix[n_outside, cols(first)] first_back = features_back[k] * W_first + from_levels;
    matrix[n_outside, heads] f_back = network(first_back, width, W_hidden, b_hidden, W_out, b_out,
                                              hidden_gain, network_gain, constants);
    if (k == 1) f[outside] = f_back;
    level_back[:, k] = f_back[:, 1];
  }
  vector[n_outside] drift = keyed_normal(direction, seed);
  for (m in 1:n_outside) {
    vector[4] slopes = (level_back[m, :4] - level_back[m, 2:])' ./ (way_back[2:] - way_back[:4]);
    real trend = (level_back[m, 1] - level_back[m, 3]) / way_back[3];
    real bend = sqrt(mean(square(slopes - trend))) + 1e-12;
    // The straighter the function was, the farther its trend is followed: up to 12 ranges.
    real followed = min({distance[m], 12, 0.25 + 0.4 * square(trend / bend)});
    // Close to the edge a rough function strays as a random walk does, by the root of the distance.
    real doubt = bend * sqrt(followed * (followed + 0.35))
                 + hypot(bend, trend) * 12 * log1p((distance[m] - followed) / 12);
    // asinh keeps the doubt growing, but too slowly for one wild input to carry a skewed mean away.
    mu[outside[m]] += level_back[m, 1] + trend * followed + drift[m] * 2 * asinh(doubt / 2);
  }
}
