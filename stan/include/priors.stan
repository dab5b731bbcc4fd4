// Weights and biases are normal(0, prior_scale), up to a constant.
// to_vector() would read better, but loses the fast memory layout.
real sum_of_squares = sum(square(W_in)) + sum(square(b_in)) + sum(square(W_out))
                      + sum(square(b_out)) + sum(square(beta));
for (l in 1:(L - 1)) {
  sum_of_squares += sum(square(W_hidden[l])) + sum(square(b_hidden[l]));
}
target += prior_weight * -0.5 * sum_of_squares / square(prior_scale);

// Heavy tails let a few inputs matter much while the rest shrink away.
target += prior_weight * student_t_lpdf(input_scale | 5, 0, 1);
target += prior_weight * lognormal_lpdf(layer_scale | 0, 0.4);
