int contract_v1;                      // names the contract with Python (docs/stan-contract.md)

int<lower=0> N;                       // rows
int<lower=0> D;                       // network inputs
matrix[N, D] X;                       // standardised network inputs
int<lower=0> P;                       // linear inputs
matrix[N, P] X_linear;                // standardised linear inputs
vector[N] y;                          // standardised target
vector<lower=0>[N] case_weight;       // multiplies each row's log likelihood

int<lower=0> L;                       // hidden layers
array[L] int<lower=1> width;          // units in each
int<lower=0, upper=1> learn_scales;   // 0: isotropic prior; 1: a scale for each input and layer
real<lower=0> prior_scale;            // prior sd of weights and biases
real<lower=0> noise_floor;            // smallest noise scale
real<lower=0> noise_prior_scale;      // prior scale of the noise

real<lower=0> likelihood_weight;      // 0 gives the prior
real<lower=0> prior_weight;           // 0 gives maximum likelihood

int<lower=0, upper=1> want_location;  // which generated quantities to compute
int<lower=0, upper=1> want_log_lik;
int<lower=0, upper=1> want_y_rep;
int<lower=0> G;                       // points at which to give the noise's CDF
vector[G] grid;
