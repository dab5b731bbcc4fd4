vector[want_location * N] location;  // y = location + scale * noise
vector[want_location * N] scale;
vector[want_log_lik * N] log_lik;    // log density of each y, without its case weight
array[want_y_rep * N] real y_rep;    // a random draw of each y
