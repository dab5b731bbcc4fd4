#include include/activation.stan

/**
 * A multilayer perceptron's outputs: a row for each row of X, a column for
 * each head. Each weight matrix is multiplied by its layer's gain. Biases
 * are added as an outer product, which is much faster than rep_matrix.
 */
matrix network(matrix X, array[] int width, matrix W_in, row_vector b_in,
               array[] matrix W_hidden, array[] row_vector b_hidden,
               matrix W_out, row_vector b_out, vector input_gain, vector gain) {
  int N = rows(X);
  int L = size(width);
  matrix[N, cols(W_out)] f;
  if (L == 0) {
    f = X * diag_pre_multiply(gain[1] * input_gain, W_out) + rep_vector(1, N) * b_out;
  } else {
    matrix[N, width[1]] z = X * diag_pre_multiply(gain[1] * input_gain, W_in) + rep_vector(1, N) * b_in;
    if (L == 1) {
      f = next_layer(z, gain[2] * W_out, b_out);
    } else {
      // Stan has no ragged arrays: a narrower layer uses its leading units.
      matrix[N, cols(W_hidden[1])] deep
        = next_layer(z, gain[2] * W_hidden[1][1:width[1]], b_hidden[1]);
      for (l in 2:(L - 1)) {
        deep = next_layer(deep[:, 1:width[l]], gain[l + 1] * W_hidden[l][1:width[l]], b_hidden[l]);
      }
      f = next_layer(deep[:, 1:width[L]], gain[L + 1] * W_out, b_out);
    }
  }
  return f;
}
