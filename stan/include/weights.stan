matrix[F, first_width] W_in;                  // features to the first hidden layer
row_vector[first_width] b_in;
array[max(L - 1, 0)] matrix[hidden_rows, hidden_cols] W_hidden;  // between hidden layers
array[max(L - 1, 0)] row_vector[hidden_cols] b_hidden;
matrix[last_width, heads] W_out;              // last hidden layer to the heads
row_vector[heads] b_out;
matrix[has_direct * F, heads] W_direct;       // features straight to the heads: a line and a curve for each column
vector[P] beta;                               // linear coefficients

vector[level_start[S + 1]] b_level;           // each level's effect, in its group's sds
matrix[S, first_width + heads] W_level;       // that effect as an input of the first layer and the heads
vector[slope_start[U + 1]] b_slope;           // each level's departure from a linear coefficient, likewise
vector<lower=0>[S] level_scale;               // each group's sd
vector<lower=0>[U] slope_scale;

// The learned scales. Each lets a whole column or a whole part of the model shrink away.
// @prior_scale input_scale interaction_scale curve_scale curves_scale smoothness layer_scale network_scale direct_scale
vector<lower=0>[learn_scales * Q] input_scale;          // each column's relevance
vector<lower=0>[learn_scales * Q] interaction_scale;    // how much more or less of it goes to the hidden layers
vector<lower=0>[R] curve_scale;                         // each amount's curve, against its straight line
vector<lower=0>[2 * (R > 0)] curves_scale;              // all curves: on the direct path, and into the hidden layers
vector<lower=0>[R > 0] smoothness;                      // the k-th cosine shrinks as k to this power
vector<lower=0>[learn_scales * min(L, 2)] layer_scale;  // the first layer's weights, and those between hidden layers
vector<lower=0>[learn_scales * heads] network_scale;    // each head's interactions
vector<lower=0>[learn_scales * heads] direct_scale;     // each head's direct path
vector<lower=0>[is_screened] rest_scale;                // the columns of a wide table that are not leading
// @prior_scale rest_scale=-2.5
