int contract_v1;                      // names the contract with Python (docs/stan-contract.md)
int<lower=0> N;                       // rows
int<lower=1, upper=1> D;              // input columns
matrix[N, D] X_raw;
vector[N] y_raw;
vector<lower=0>[N] case_weight;       // multiplies each row's log likelihood
real<lower=0> prior_scale;            // prior sd of each theta
real<lower=0> noise_prior_scale;      // prior scale of sigma
real<lower=0> likelihood_weight;      // 0 gives the prior
int<lower=0, upper=1> want_location;  // which generated quantities to compute
int<lower=0, upper=1> want_log_lik;
int<lower=0, upper=1> want_y_rep;
int<lower=0> G;                       // points at which to give the noise's CDF
vector[G] grid;
