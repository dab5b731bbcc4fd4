// sine.stan's curve under one of three kinds of noise, for comparing them (docs/amortized.md).
functions {
  #include include/student_t.stan
  #include include/sine_curve.stan

  /** Each row's noise scale. Without slopes it is constant. */
  vector noise_scale(vector x, real sigma, vector slope) {
    if (size(slope) == 0) return rep_vector(sigma, rows(x));
    return sigma * exp(slope[1] * x + slope[2] * abs(x));
  }
}
data {
  #include include/sine_data.stan
  int<lower=0, upper=1> heavy_tails;     // Student-t noise, not Gaussian
  int<lower=0, upper=1> changing_noise;  // its scale depends on x
}
transformed data {
  real gaussian_nu = 1e6;  // so many degrees of freedom that the noise is Gaussian
}
parameters {
  real theta0;                            // level
  real theta1;                            // amplitude
  real<lower=0> theta2;                   // frequency
  real<lower=0> sigma;                    // noise scale at x = 0
  array[heavy_tails] real<lower=2> nu;    // degrees of freedom
  vector[2 * changing_noise] noise_slope; // of the log scale, on x and on |x|
}
model {
  target += normal_lpdf([theta0, theta1, theta2] | 0, prior_scale);
  target += normal_lpdf(sigma | 0, noise_prior_scale);
  target += normal_lpdf(noise_slope | 0, 0.3);
  if (heavy_tails) target += gamma_lpdf(nu[1] - 2 | 2, 2);  // near 3, or it could not be told from Gaussian

  vector[N] x = X_raw[:, 1];
  target += likelihood_weight * dot_product(case_weight, log_likelihood(
    y_raw, curve(x, theta0, theta1, theta2), noise_scale(x, sigma, noise_slope), heavy_tails ? nu[1] : gaussian_nu));
}
generated quantities {
  #include include/outputs.stan
  real df = heavy_tails ? nu[1] : gaussian_nu;
  real noise_mean = 0;  // of the standardised noise, (y - location) / scale
  real noise_variance = df / (df - 2);
  vector[G] noise_cdf;
  for (g in 1:G) noise_cdf[g] = student_t_cdf(grid[g] | df, 0, 1);

  if (want_location || want_log_lik || want_y_rep) {
    vector[N] mu = curve(X_raw[:, 1], theta0, theta1, theta2);
    vector[N] row_sigma = noise_scale(X_raw[:, 1], sigma, noise_slope);
    if (want_location) {
      location = mu;
      scale = row_sigma;
    }
    if (want_log_lik) log_lik = log_likelihood(y_raw, mu, row_sigma, df);
    if (want_y_rep) y_rep = student_t_rng(df, mu, row_sigma);
  }
}
