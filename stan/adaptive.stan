// The default. It learns the target's shape: g(y) = location + noise, with an increasing link g.
// The noise is mostly Gaussian, with a size that may vary between rows. A second, logistic part takes
// outliers, skew or a second peak where the data ask for it. Counts, ratings, rows on a bound and
// censored rows are all one thing: a row that is known only to lie in an interval.
functions {
  #include include/network.stan
  #include include/part_noise.stan
}
data {
  #include include/data.stan
  vector[N] y_lower, y_upper;               // each row's interval, in the user's units; equal if it is exact
  int<lower=2> J;
  vector[J] knot;                           // where g may bend
  vector<lower=0, upper=1>[J] knot_share;   // of the rows at or below each knot
  vector[2] support;                        // the target's bounds, or huge numbers
  int<lower=0, upper=1> log_link;           // holds g at the logarithm
}
transformed data {
  int heads = 5;  // location and size of the noise; size, location and weight of its second part
  real main_bend = 0.07056;
  #include include/shapes.stan
  #include include/link_shapes.stan
  #include include/row_places.stan
}
parameters {
  #include include/weights.stan
  real<lower=0> sigma;          // typical size of the noise; g(y) has an sd of about 1
  real<lower=0> noise_spread;   // how far that size varies between rows
  vector[3] link_power;         // with these and link_scale at 0, g is straight
  vector[waves] link_wave;
  real<lower=0> link_scale;
  real second_odds;             // log odds of the second part
  real second_shift;            // its offset, in its own sizes
  real<lower=0> second_size;    // its size, in sigmas
  real<lower=0> second_spread;  // how far those three vary between rows
  // @start sigma=-0.7 link_power=0 link_wave=0 link_scale=-1.5
  // @late noise_spread=-2 second_odds=-3 second_shift=0 second_size=0.7 second_spread=-1.5
}
model {
  #include include/priors.stan
  target += prior_weight * (lognormal_lpdf(sigma | log(noise_prior_scale) - 1.5, 1.5)
                            + student_t_lpdf(noise_spread | 4, 0, 0.5));
  target += prior_weight * (heavy_tailed(link_power / 0.4, 3) + std_normal_lpdf(link_wave)
                            + student_t_lpdf(link_scale | 3, 0, 0.3));
  target += prior_weight * (normal_lpdf(second_odds | -3, 1.5) + student_t_lpdf(second_shift | 3, 0, 1)
                            + lognormal_lpdf(second_size | 0.7, 0.7) + student_t_lpdf(second_spread | 4, 0, 0.5));

  #include include/link.stan
  #include include/forward.stan
  #include include/parts.stan
  #include include/likelihood.stan
  if (n_exact > 0) target += likelihood_weight * dot_product(case_weight[exact], log(density));
  if (n_exact < N) target += likelihood_weight * dot_product(case_weight[within], log(mass));
}
generated quantities {
  matrix[want_location * N, 2] part_weight, part_location, part_scale;
  matrix[G, 2] part_cdf = append_col(inv_logit(log_odds(grid, main_bend)), inv_logit(log_odds(grid, 0)));
  vector[J] link;
  vector[want_log_lik * N] log_lik;  // without the case weight
  array[want_y_rep * N] real y_rep;  // Python rounds it to a possible y
  {
    #include include/link.stan
    link = g;
    if (want_location || want_log_lik || want_y_rep) {
      #include include/forward.stan
      #include include/extrapolate.stan
      #include include/parts.stan
      if (want_location) {
        part_weight = append_col(1 - second_weight, second_weight);
        part_location = append_col(mu, second_mu);
        part_scale = append_col(main_scale, second_scale);
      }
      if (want_log_lik) {
        #include include/likelihood.stan
        log_lik[exact] = log(density);
        log_lik[within] = log(mass);
      }
      for (n in 1:(want_y_rep * N)) {
        int is_second = bernoulli_rng(second_weight[n]);
        real z = part_rng(is_second ? 0 : main_bend);
        real v = is_second ? second_mu[n] + second_scale[n] * z : mu[n] + main_scale[n] * z;
        int j = segment_of(v, g);
        y_rep[n] = knot[j] + gap[j] * (v - g[j]) / rise[j];
      }
    }
  }
}
