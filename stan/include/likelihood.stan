// The density of each exact row, and the probability of each other row's interval. 1e-200 keeps their logs finite.
vector[n_exact] density;
vector[N - n_exact] mass;
if (n_exact > 0) {
  vector[n_exact] own_rise = rise[exact_place];
  vector[n_exact] v = g[exact_place] + exact_along .* own_rise;
  vector[n_exact] s1 = main_scale[exact];
  vector[n_exact] s2 = second_scale[exact];
  vector[n_exact] w = second_weight[exact];
  density = ((1 - w) .* part_density((v - mu[exact]) ./ s1, main_bend) ./ s1
             + w .* part_density((v - second_mu[exact]) ./ s2, 0) ./ s2 + 1e-200) .* own_rise ./ gap[exact_place];
}
if (n_exact < N) {
  vector[N - n_exact] low = g[end_place[1]] + end_along[1] .* rise[end_place[1]] + end_open[1];
  vector[N - n_exact] high = g[end_place[2]] + end_along[2] .* rise[end_place[2]] + end_open[2];
  vector[N - n_exact] m1 = mu[within];
  vector[N - n_exact] m2 = second_mu[within];
  vector[N - n_exact] s1 = main_scale[within];
  vector[N - n_exact] s2 = second_scale[within];
  vector[N - n_exact] w = second_weight[within];
  mass = (1 - w) .* part_mass((low - m1) ./ s1, (high - m1) ./ s1, main_bend)
         + w .* part_mass((low - m2) ./ s2, (high - m2) ./ s2, 0) + 1e-200;
}
