matrix[D, first_width] W_in;                          // inputs to the first hidden layer
row_vector[first_width] b_in;
array[max(L - 1, 0)] matrix[hidden_rows, hidden_cols] W_hidden;  // between hidden layers
array[max(L - 1, 0)] row_vector[hidden_cols] b_hidden;
matrix[last_width, heads] W_out;                      // last hidden layer to the heads
row_vector[heads] b_out;
vector[P] beta;                                       // linear coefficients
vector<lower=0>[learn_scales * D] input_scale;        // relevance of each input
vector<lower=0>[learn_scales * (L + 1)] layer_scale;  // size of each layer's weights
