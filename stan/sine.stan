// Not a network: theta0 + theta1 * sin(theta2 * x) with Student-t noise, as in
// study II of Hosseini and Karimi (2026). x is the table's only input column.
// The data keep their own units, since centring x would add a phase.
functions {
  #include include/student_t.stan
  #include include/sine_curve.stan
}
data {
  #include include/sine_data.stan
}
parameters {
  real theta0;           // level
  real theta1;           // amplitude
  real<lower=0> theta2;  // frequency; a negative one would only flip theta1
  real<lower=0> sigma;   // noise scale
  real<lower=2> nu;      // degrees of freedom; above 2 the variance is finite
}
model {
  target += normal_lpdf([theta0, theta1, theta2] | 0, prior_scale);
  target += normal_lpdf(sigma | 0, noise_prior_scale);
  target += gamma_lpdf(nu - 2 | 2, 0.1);

  vector[N] mu = curve(X_raw[:, 1], theta0, theta1, theta2);
  target += likelihood_weight * dot_product(case_weight, log_likelihood(y_raw, mu, rep_vector(sigma, N), nu));
}
generated quantities {
  #include include/outputs.stan
  real noise_mean = 0;  // of the standardised noise, (y - location) / scale
  real noise_variance = nu / (nu - 2);
  vector[G] noise_cdf;
  for (g in 1:G) noise_cdf[g] = student_t_cdf(grid[g] | nu, 0, 1);

  if (want_location || want_log_lik || want_y_rep) {
    vector[N] mu = curve(X_raw[:, 1], theta0, theta1, theta2);
    if (want_location) {
      location = mu;
      scale = rep_vector(sigma, N);
    }
    if (want_log_lik) log_lik = log_likelihood(y_raw, mu, rep_vector(sigma, N), nu);
    if (want_y_rep) y_rep = student_t_rng(nu, mu, sigma);
  }
}
