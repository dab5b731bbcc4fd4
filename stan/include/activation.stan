/**
 * Apply the activation to pre-activations z and feed the result through the
 * next layer: activation(z) * W + b. This is the only place that names it.
 *
 * The activation is tanh(z) = 2 * inv_logit(2 * z) - 1, with the outer 2 and
 * the -1 folded into W and b, which is several times faster than Stan's tanh.
 * To change it, replace the whole return statement. ReLU, for example, is
 *   return (z + abs(z)) * (0.5 * W) + rep_vector(1, rows(z)) * b;
 */
matrix next_layer(matrix z, matrix W, row_vector b) {
  return inv_logit(2 * z) * (2 * W)
         + rep_vector(1, rows(z)) * (b - rep_row_vector(1, rows(W)) * W);
}
