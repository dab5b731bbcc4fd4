// Which rows are exact and which are known only to lie within an interval, and where their ends are among the knots.
int n_exact = 0;
for (n in 1:N) n_exact += y_lower[n] == y_upper[n];
array[n_exact] int exact;
array[N - n_exact] int within;
array[2, N] int place;         // the segment that holds each end
array[2] vector[N] along;      // how far along it
array[2] vector[N] open_end;   // stands in for infinity, which has no gradient
{
  int found = 0;
  for (n in 1:N) {
    if (y_lower[n] == y_upper[n]) {
      found += 1;
      exact[found] = n;
    } else {
      within[n - found] = n;
    }
    for (side in 1:2) {
      real v = side == 1 ? y_lower[n] : y_upper[n];
      int j = segment_of(v, knot);
      place[side, n] = j;
      along[side, n] = is_inf(v) ? 0 : (v - knot[j]) / gap[j];
      open_end[side, n] = is_inf(v) ? (v > 0 ? 1e6 : -1e6) : 0;
    }
  }
}
array[n_exact] int exact_place = place[1, exact];
vector[n_exact] exact_along = along[1, exact];
array[2, N - n_exact] int end_place = place[:, within];
array[2] vector[N - n_exact] end_along = along[:, within];
array[2] vector[N - n_exact] end_open = open_end[:, within];
