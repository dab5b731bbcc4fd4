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
int<lower=0, upper=1> learn_scales;   // 0: the plain network with an isotropic prior; 1: the learned prior
real<lower=0> prior_scale;            // prior sd of weights and biases
real<lower=0> noise_floor;            // smallest noise scale
real<lower=0> noise_prior_scale;      // prior scale of the noise

int<lower=0> Q;                                // table columns behind X
array[D] int<lower=1, upper=Q> column_of;      // each input's column; a category's indicators share one
array[Q] int<lower=0, upper=1> is_leading;     // of a wide table, the columns that a screen picked; else all
int<lower=0> R;                                // inputs that are amounts, and get a curve
array[R] int<lower=1, upper=D> amount;         // their places in X
array[R] int<lower=0> harmonics;               // cosines in each curve
int<lower=2> rank_points;
matrix[rank_points, R] rank_point;             // each amount's values at evenly spaced ranks
matrix[N, R] X_beyond;                         // how far each value lies outside those, in sds

int<lower=0> S;                                // grouping columns, with a pooled effect for each level
array[S] int<lower=1> level_count;
array[N, S] int level;                         // from 1; a level that training did not see is negative
int<lower=0> U;                                // linear terms whose slope varies by group
array[U] int<lower=1, upper=S> slope_group;
matrix[N, U] X_varying;                        // those terms' inputs

real<lower=0> likelihood_weight;      // 0 gives the prior
real<lower=0> prior_weight;           // 0 gives maximum likelihood

int<lower=0, upper=1> want_location;  // which generated quantities to compute
int<lower=0, upper=1> want_log_lik;
int<lower=0, upper=1> want_y_rep;
int<lower=0> G;                       // points at which to give the noise's CDF
vector[G] grid;
