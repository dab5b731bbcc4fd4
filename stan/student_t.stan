// A network for the mean, with Student-t noise of constant size: outliers pull less.
functions {
  #include include/network.stan
  #include include/student_t.stan
}
data {
  #include include/data.stan
  real<lower=0> nu_fixed;  // degrees of freedom, or 0 to learn them
}
transformed data {
  int heads = 1;
  #include include/shapes.stan
}
parameters {
  #include include/weights.stan
  real<lower=noise_floor> sigma;              // noise scale
  array[nu_fixed == 0] real<lower=2> nu;      // degrees of freedom; above 2 the variance is finite
  // @late nu=3.5
}
model {
  #include include/priors.stan
  target += prior_weight * normal_lpdf(sigma | noise_floor, noise_prior_scale);
  if (nu_fixed == 0) target += prior_weight * gamma_lpdf(nu[1] - 2 | 2, 0.1);

  #include include/forward.stan
  real df = nu_fixed == 0 ? nu[1] : nu_fixed;
  target += likelihood_weight * dot_product(case_weight, log_likelihood(y, mu, rep_vector(sigma, N), df));
}
generated quantities {
  #include include/outputs.stan
  real df = nu_fixed == 0 ? nu[1] : nu_fixed;
  real noise_mean = 0;  // of the standardised noise, (y - location) / scale
  real noise_variance = df > 2 ? df / (df - 2) : positive_infinity();
  vector[G] noise_cdf;
  for (g in 1:G) noise_cdf[g] = student_t_cdf(grid[g] | df, 0, 1);

  if (want_location || want_log_lik || want_y_rep) {
    #include include/forward.stan
    #include include/extrapolate.stan
    if (want_location) {
      location = mu;
      scale = rep_vector(sigma, N);
    }
    if (want_log_lik) log_lik = log_likelihood(y, mu, rep_vector(sigma, N), df);
    if (want_y_rep) y_rep = student_t_rng(df, mu, sigma);
  }
}
