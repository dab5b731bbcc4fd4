// Classes. Two share one head, the log odds of the second; more have a head each.
functions {
  #include include/network.stan

  /** Each row's log probability of its own class. `is_own` has a 1 in that class's column. */
  vector log_likelihood(matrix logits, matrix is_own) {
    matrix[cols(logits), cols(logits)] ones = rep_matrix(1, cols(logits), cols(logits));
    return -log(exp(logits - (logits .* is_own) * ones) * ones[:, 1]);
  }
}
data {
  #include include/data.stan
  int<lower=2> C;                                // classes
  array[N] int<lower=0, upper=C - 1> y_raw;      // each row's class, from 0
  row_vector[C] log_share;                       // of each class in the whole table
}
transformed data {
  int heads = C == 2 ? 1 : C;
  #include include/shapes.stan
  matrix[N, C] is_own = rep_matrix(0, N, C);
  for (n in 1:N) is_own[n, y_raw[n] + 1] = 1;
  matrix[N, C] base = rep_matrix(log_share, N);
}
parameters {
  #include include/weights.stan
}
model {
  #include include/priors.stan

  #include include/forward.stan
  #include include/logits.stan
  target += likelihood_weight * dot_product(case_weight, log_likelihood(logits, is_own));
}
generated quantities {
  matrix[want_location * N, C] class_probability;
  vector[want_log_lik * N] log_lik;
  vector[want_y_rep * N] y_rep;

  if (want_location || want_log_lik || want_y_rep) {
    #include include/forward.stan
    #include include/extrapolate.stan
    #include include/logits.stan
    for (n in 1:(want_location * N)) class_probability[n] = softmax(logits[n]')';
    if (want_log_lik) log_lik = log_likelihood(logits, is_own);
    for (n in 1:(want_y_rep * N)) y_rep[n] = categorical_logit_rng(logits[n]') - 1;
  }
}
