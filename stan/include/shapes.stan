int first_width = L > 0 ? width[1] : 0;
int last_width = L > 0 ? width[L] : 0;
int hidden_rows = L > 1 ? max(width[1:(L - 1)]) : 0;
int hidden_cols = L > 1 ? max(width[2:L]) : 0;
int has_direct = learn_scales || L == 0;
vector[4] constants = append_row(activation_constants(), unit([[1]])[1, 1]);

// The features are the inputs, then each amount's cosines.
int F = D + sum(harmonics);
matrix[N, F + 1] features = with_curves(X, amount, harmonics, rank_point);
array[F] int feature_column = append_array(column_of, rep_array(1, F - D));
array[F] int feature_curve = rep_array(1, F);
vector[F] is_cosine = append_row(rep_vector(0, D), rep_vector(1, F - D));
vector[F] log_harmonic = rep_vector(0, F);
for (r in 1:R) {
  for (k in 1:harmonics[r]) {
    int place = D + sum(harmonics[:(r - 1)]) + k;
    feature_column[place] = column_of[amount[r]];
    feature_curve[place] = r;
    log_harmonic[place] = log(k);
  }
}

// In a wide table, a few leading columns share the prior variance that all would have shared.
int is_screened = learn_scales && sum(is_leading) < Q;
vector[F] is_rest = 1 - to_vector(is_leading[feature_column]);
vector[F] leading_gain = (1 - is_rest) * sqrt(1.0 * Q / max(1, sum(is_leading)));

// Each group's effects are a stretch of one long vector.
array[S + 1] int level_start = cumulative_sum(append_array({0}, level_count));
array[U + 1] int slope_start = cumulative_sum(append_array({0}, level_count[slope_group]));
array[S, N] int seen_level;
array[S] vector[N] new_level;
for (s in 1:S) {
  for (n in 1:N) {
    if (level[n, s] > level_count[s]) reject("A level is beyond its group's level_count.");
    seen_level[s, n] = max(1, level[n, s]);
    new_level[s, n] = max(0, -level[n, s]);
  }
}

#include include/outside_rows.stan
