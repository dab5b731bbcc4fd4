// The default. Student-t noise whose scale is a second head of the network.
// It becomes the other three programs where the data ask for that:
// noise_spread near 0 gives constant noise, and a large nu gives Gaussian noise.
functions {
  #include include/network.stan
  #include include/noise_head.stan
  #include include/student_t.stan
}
data {
  #include include/data.stan
}
transformed data {
  int heads = 2;
  #include include/shapes.stan
}
parameters {
  #include include/weights.stan
  real<lower=0> sigma;         // typical noise scale
  real<lower=0> noise_spread;  // how far the noise varies with the inputs
  real<lower=2> nu;            // degrees of freedom; above 2 the variance is finite
}
model {
  #include include/priors.stan
  target += prior_weight * normal_lpdf(sigma | 0, noise_prior_scale);
  target += prior_weight * normal_lpdf(noise_spread | 0, 1);
  target += prior_weight * gamma_lpdf(nu - 2 | 10, 0.5);  // near 20, or hard rows pass for outliers

  #include include/forward.stan
  vector[N] row_sigma = noise_head(f[:, 2], sigma, noise_spread, noise_floor);
  target += likelihood_weight * dot_product(case_weight, log_likelihood(y, mu, row_sigma, nu));
}
generated quantities {
  #include include/outputs.stan
  real noise_mean = 0;  // of the standardised noise, (y - location) / scale
  real noise_variance = nu / (nu - 2);
  vector[G] noise_cdf;
  for (g in 1:G) noise_cdf[g] = student_t_cdf(grid[g] | nu, 0, 1);

  if (want_location || want_log_lik || want_y_rep) {
    #include include/forward.stan
    vector[N] row_sigma = noise_head(f[:, 2], sigma, noise_spread, noise_floor);
    if (want_location) {
      location = mu;
      scale = row_sigma;
    }
    if (want_log_lik) log_lik = log_likelihood(y, mu, row_sigma, nu);
    if (want_y_rep) y_rep = student_t_rng(nu, mu, row_sigma);
  }
}
