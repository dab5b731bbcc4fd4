// The standardised noise of a part has the CDF inv_logit(log_odds(z)). A bend of 0.07056 makes it Gaussian
// to within 0.0002, at a fraction of the cost of Phi. A bend of 0 makes it logistic.

vector log_odds(vector z, data real bend) {
  return z .* (1.5976 + bend * square(z));
}

vector part_density(vector z, data real bend) {
  vector[rows(z)] odds = log_odds(z, bend);
  return inv_logit(odds) .* inv_logit(-odds) .* (1.5976 + 3 * bend * square(z));
}

/** The CDF at high_z less that at low_z, in a form that keeps its digits in both tails. */
vector part_mass(vector low_z, vector high_z, data real bend) {
  vector[rows(low_z)] low = log_odds(low_z, bend);
  vector[rows(low_z)] high = log_odds(high_z, bend);
  return inv_logit(high) .* inv_logit(-low) .* (1 - exp(low - high));
}

/** Solves log_odds(z) = a logistic draw. */
real part_rng(data real bend) {
  real straight = logistic_rng(0, 1) / 1.5976;
  if (bend == 0) return straight;
  real knee = sqrt(1.5976 / (3 * bend));
  return 2 * knee * sinh(asinh(1.5 * straight / knee) / 3);
}
