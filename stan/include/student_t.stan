/** Each row's Student-t log density. Stan's own student_t_lpdf gives only their sum. */
vector log_likelihood(vector y, vector mu, vector sigma, real nu) {
  return student_t_lpdf(0 | nu, 0, 1) - log(sigma)
         - 0.5 * (nu + 1) * log(1 + square((y - mu) ./ sigma) / nu);
}
