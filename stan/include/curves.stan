/** The segment between knots that holds v. The first and last go on for ever. */
int segment_of(real v, vector knot) {
  int low = 1;
  int high = rows(knot);
  while (high - low > 1) {
    int middle = (low + high) %/% 2;
    if (knot[middle] <= v) low = middle;
    else high = middle;
  }
  return low;
}

/** X, then cosines of each amount's rank, then a column of ones. Beyond the data the cosines are flat. */
matrix with_curves(matrix X, array[] int amount, array[] int harmonics, matrix rank_point) {
  matrix[rows(X), cols(X) + sum(harmonics) + 1] features;
  int place = cols(X);
  features[:, 1:place] = X;
  for (r in 1:size(amount)) {
    vector[rows(rank_point)] points = rank_point[:, r];
    vector[rows(X)] first;
    for (n in 1:rows(X)) {
      int j = segment_of(X[n, amount[r]], points);
      real along = fmin(1, fmax(0, (X[n, amount[r]] - points[j]) / (points[j + 1] - points[j])));
      first[n] = cos(pi() * (j - 1 + along) / (rows(points) - 1));
    }
    // cos(k t) = 2 cos(t) cos((k - 1) t) - cos((k - 2) t)
    for (k in 1:harmonics[r]) {
      place += 1;
      if (k == 1) features[:, place] = first;
      else if (k == 2) features[:, place] = 2 * square(first) - 1;
      else features[:, place] = 2 * first .* features[:, place - 1] - features[:, place - 2];
    }
  }
  features[:, place + 1] = rep_vector(1, rows(X));
  return features;
}
