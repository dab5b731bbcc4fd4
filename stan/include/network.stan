#include include/activation.stan
#include include/curves.stan
#include include/levels.stan

/**
 * activation(z) * W + b, with each column of W multiplied by its gain.
 *
 * The last column of z is held at 1 and carries the biases, so a layer is one product. Unless this is the
 * last layer, the result has such a column too. `constants` are the activation's three, then unit(1).
 */
matrix next_layer(matrix z, matrix W, vector gain, row_vector b, int is_last, data vector constants) {
  int inputs = rows(W);
  int outputs = cols(W);
  int held = cols(z);
  real inner = is_last ? 1 : constants[2];
  matrix[held, outputs + 1 - is_last] folded = rep_matrix(0, held, outputs + 1 - is_last);
  folded[1:inputs, 1:outputs] = diag_post_multiply(W, (inner * constants[1]) * gain);
  folded[held, 1:outputs] = (inner / constants[4]) * (b + (rep_row_vector(constants[3], inputs) * W) .* gain');
  if (!is_last) folded[held, (outputs + 1):] = [1 / constants[4]];
  return unit(z) * folded;
}

/**
 * The heads, from the first layer's output. Its columns are the first hidden units, the held column,
 * and each head's direct path. Stan has no ragged arrays, so a narrower layer uses its leading units.
 */
matrix network(matrix first, array[] int width, array[] matrix W_hidden, array[] row_vector b_hidden,
               matrix W_out, row_vector b_out, vector hidden_gain, vector out_gain, data vector constants) {
  int L = size(width);
  int held = cols(first) - cols(W_out);
  matrix[rows(first), cols(W_out)] f;
  if (L == 0) {
    f = first[:, (held + 1):];
  } else if (L == 1) {
    f = first[:, (held + 1):] + next_layer(first[:, 1:held], W_out, out_gain, b_out, 1, constants);
  } else {
    matrix[rows(first), cols(W_hidden[1]) + 1] z
      = next_layer(first[:, 1:held], W_hidden[1][1:width[1]], hidden_gain, b_hidden[1], 0, constants);
    for (l in 2:(L - 1)) {
      z = next_layer(z, W_hidden[l][1:width[l]], hidden_gain, b_hidden[l], 0, constants);
    }
    f = first[:, (held + 1):] + next_layer(z, W_out, out_gain, b_out, 1, constants);
  }
  return f;
}

/** student_t_lpdf(x | freedom, 0, 1) up to a constant, in a form that is several times faster. */
real heavy_tailed(vector x, data real freedom) {
  return -0.5 * (freedom + 1) * sum(log1p(square(x) / freedom));
}
