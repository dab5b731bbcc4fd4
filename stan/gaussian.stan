// A network for the mean, with Gaussian noise of constant size.
functions {
  #include include/network.stan

  /** Each row's log density. */
  vector log_likelihood(vector y, vector mu, real sigma) {
    return -0.5 * square((y - mu) / sigma) - log(sigma * sqrt(2 * pi()));
  }
}
data {
  #include include/data.stan
}
transformed data {
  int heads = 1;
  #include include/shapes.stan
}
parameters {
  #include include/weights.stan
  real<lower=noise_floor> sigma;  // noise sd
}
model {
  #include include/priors.stan
  target += prior_weight * normal_lpdf(sigma | noise_floor, noise_prior_scale);

  #include include/forward.stan
  target += likelihood_weight * dot_product(case_weight, log_likelihood(y, mu, sigma));
}
generated quantities {
  #include include/outputs.stan
  real noise_mean = 0;  // of the standardised noise, (y - location) / scale
  real noise_variance = 1;
  vector[G] noise_cdf = Phi(grid);

  if (want_location || want_log_lik || want_y_rep) {
    #include include/forward.stan
    #include include/extrapolate.stan
    if (want_location) {
      location = mu;
      scale = rep_vector(sigma, N);
    }
    if (want_log_lik) log_lik = log_likelihood(y, mu, sigma);
    if (want_y_rep) y_rep = normal_rng(mu, sigma);
  }
}
