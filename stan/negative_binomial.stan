// Counts. A network for the log of the rate, which the exposure multiplies, with extra-Poisson spread.
functions {
  #include include/network.stan

  /** Each row's log probability. Stan's own neg_binomial_2_log_lpmf gives only their sum. */
  vector log_likelihood(vector y, vector log_mean, real phi) {
    vector[rows(y)] log_odds = log_mean - log(phi);
    return y .* log_odds - (y + phi) .* log1p_exp(log_odds) - lbeta(phi, y + 1) - log(phi + y);
  }
}
data {
  #include include/data.stan
  vector<lower=0>[N] y_raw;     // the counts
  vector<lower=0>[N] exposure;  // 1 unless a column is given
  real log_rate;                // of the whole table: its total count over its total exposure
}
transformed data {
  int heads = 1;
  #include include/shapes.stan
  vector[N] log_expected = log_rate + log(exposure);
}
parameters {
  #include include/weights.stan
  real<lower=1e-5> sigma;  // relative sd of the rate between like rows; near 0 the counts are Poisson
}
model {
  #include include/priors.stan
  target += prior_weight * normal_lpdf(sigma | 0, noise_prior_scale);

  #include include/forward.stan
  target += likelihood_weight
            * dot_product(case_weight, log_likelihood(y_raw, log_expected + mu, inv_square(sigma)));
}
generated quantities {
  vector[want_location * N] y_mean;
  vector[want_location * N] y_variance;
  vector[want_log_lik * N] log_lik;
  vector[want_y_rep * N] y_rep;

  if (want_location || want_log_lik || want_y_rep) {
    #include include/forward.stan
    vector[N] linear = mu - f[:, 1];
    #include include/extrapolate.stan
    // Beyond 7 times the rate at the data's edge, a trend goes on in the rate and no longer in its log.
    for (n in outside) {
      real excess = mu[n] - linear[n] - f[n, 1] - 2;
      if (excess > 0) mu[n] += log1p(excess) - excess;
    }
    real phi = inv_square(sigma);
    vector[N] expected = exposure .* exp(log_rate + mu);
    if (want_location) {
      y_mean = expected;
      y_variance = expected + square(sigma * expected);
    }
    if (want_log_lik) log_lik = log_likelihood(y_raw, log_expected + mu, phi);
    for (n in 1:(want_y_rep * N)) {
      real rate = fmax(1e-300, expected[n] * gamma_rng(phi, phi));
      // Stan's integers end near 2e9. From 1e9 on, the Poisson is normal to within 1e-5.
      y_rep[n] = rate < 1e9 ? poisson_rng(rate) : round(rate + sqrt(rate) * std_normal_rng());
    }
  }
}
