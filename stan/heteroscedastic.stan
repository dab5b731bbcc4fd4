// A network with two heads: the mean, and the size of the Gaussian noise.
functions {
  #include include/network.stan
  #include include/noise_head.stan

  /** Each row's log density. */
  vector log_likelihood(vector y, vector mu, vector sigma) {
    return -0.5 * square((y - mu) ./ sigma) - log(sigma * sqrt(2 * pi()));
  }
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
  real<lower=0> sigma;         // typical noise sd
  real<lower=0> noise_spread;  // how far the noise varies with the inputs; near 0 it is constant
  // @late noise_spread=-3
}
model {
  #include include/priors.stan
  target += prior_weight * normal_lpdf(sigma | 0, noise_prior_scale);
  target += prior_weight * normal_lpdf(noise_spread | 0, 1);

  #include include/forward.stan
  vector[N] row_sigma = noise_head(f[:, 2], sigma, noise_spread, noise_floor);
  target += likelihood_weight * dot_product(case_weight, log_likelihood(y, mu, row_sigma));
}
generated quantities {
  #include include/outputs.stan
  real noise_mean = 0;  // of the standardised noise, (y - location) / scale
  real noise_variance = 1;
  vector[G] noise_cdf = Phi(grid);

  if (want_location || want_log_lik || want_y_rep) {
    #include include/forward.stan
    #include include/extrapolate.stan
    vector[N] row_sigma = noise_head(f[:, 2], sigma, noise_spread, noise_floor);
    if (want_location) {
      location = mu;
      scale = row_sigma;
    }
    if (want_log_lik) log_lik = log_likelihood(y, mu, row_sigma);
    if (want_y_rep) y_rep = normal_rng(mu, row_sigma);
  }
}
