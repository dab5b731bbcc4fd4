// The rows that lie outside the range of the training data, of which training has none.
int n_outside = 0;
for (n in 1:N) n_outside += R > 0 && dot_self(X_beyond[n]) > 0;
array[n_outside] int outside;
vector[n_outside] distance;   // in training ranges, along the column that is farthest out
vector[n_outside] direction;  // a key for that column and side

// Each such row is moved to the edge of the data, and then on across it by these shares of the range.
vector[5] way_back = [0, 0.15, 0.4, 0.65, 1]';
array[5] matrix[n_outside, F + 1] features_back;
{
  row_vector[R] range = rank_point[rank_points] - rank_point[1];
  array[5] matrix[n_outside, D] X_back;
  int m = 0;
  for (n in 1:N) {
    if (R > 0 && dot_self(X_beyond[n]) > 0) {
      row_vector[R] ranges_out = X_beyond[n] ./ range;
      // Not sort_indices_desc(abs(ranges_out)), which reads freed memory.
      int farthest = 1;
      for (r in 2:R) {
        if (abs(ranges_out[r]) > abs(ranges_out[farthest])) farthest = r;
      }
      m += 1;
      outside[m] = n;
      distance[m] = abs(ranges_out[farthest]);
      direction[m] = 2 * farthest + (ranges_out[farthest] > 0) + 0.5;
      row_vector[R] edge = fmin(rank_point[rank_points], fmax(rank_point[1], X[n, amount]));
      for (k in 1:5) {
        X_back[k, m] = X[n];
        X_back[k, m, amount] = edge - way_back[k] * X_beyond[n] / distance[m];
      }
    }
  }
  for (k in 1:5) features_back[k] = with_curves(X_back[k], amount, harmonics, rank_point);
}
