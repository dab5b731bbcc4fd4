// The link g is an increasing polyline through the knots. These are the ways in which its slope may vary.
vector[J - 1] gap = knot[2:] - knot[:(J - 1)];
vector[J - 1] middle = knot[2:] - gap / 2;
vector[J] knot_score = inv_Phi(knot_share);
vector[J - 1] score_gap = knot_score[2:] - knot_score[:(J - 1)];
vector[J - 1] score = knot_score[2:] - score_gap / 2;
vector[J - 1] share = (knot_share[2:] - knot_share[:(J - 1)]) / (knot_share[J] - knot_share[1]);
vector[J - 1] below = cumulative_sum(share) - share / 2;

// As powers of the distance from each bound (Box-Cox; 1 is the logarithm), and of that from the bulk of the rows.
matrix[J - 1, 3] power_basis;
{
  real median = middle[segment_of(0.5, append_row(0, cumulative_sum(share)))];
  real bulk = dot_product(gap, (4 * below .* (1 - below)) ^ 4);
  power_basis[:, 1] = log((median - support[1]) ./ (middle - support[1]));
  power_basis[:, 2] = log((support[2] - median) ./ (support[2] - middle));
  power_basis[:, 3] = -0.5 * log1p(square((middle - median) / (4 * bulk)));
  // No row could correct that last power in the empty stretch before a bound, so there it stays as it was.
  for (j in 2:(J - 1)) {
    if (share[j] == 0 && middle[j] > median) power_basis[j, 3] = power_basis[j - 1, 3];
    if (share[J - j] == 0 && middle[J - j] < median) power_basis[J - j, 3] = power_basis[J - j + 1, 3];
  }
}
// And as waves in the normal score, which are ever smaller.
int waves = 8;
matrix[J - 1, waves] wave_basis;
for (k in 1:waves) wave_basis[:, k] = cos(pi() * k * (score - knot_score[1]) / (knot_score[J] - knot_score[1])) / k;

vector[J - 1] straight = gap / (knot[J] - knot[1]);
if (log_link) {
  straight[2:] = log(knot[3:] ./ knot[2:(J - 1)]);
  power_basis *= 0;
  wave_basis *= 0;
}

// A segment that touches a bound is fixed. With no row on the bound, it is too steep for any mass to get past.
vector[J - 1] fixed_rise = rep_vector(0, J - 1);
for (side in 1:2) {
  int j = side == 1 ? 1 : J - 1;
  if (knot[j + side - 1] == support[side]) {
    straight[j] = 0;
    fixed_rise[j] = score_gap[j] == 0 ? 30 : score_gap[j];
  }
}

// Every other segment gets a small straight share. One far outlier says little about the slope near it,
// and a slope near 0 there would give every row a huge mean.
if (!log_link) {
  vector[J - 1] free_gap = gap .* (1 - ceil(fmin(1, fixed_rise)));
  fixed_rise += 0.7 * free_gap / dot_product(free_gap, ceil(share));
}

// g is shifted and scaled to give the rows the mean, and Gini's mean difference, of their normal scores.
vector[J - 1] gini_weight = below .* (1 - below);
gini_weight /= dot_product(gini_weight, score_gap);
matrix[J, J - 1] accumulate;
for (j in 1:J) for (k in 1:(J - 1)) accumulate[j, k] = (k < j) - (1 - below[k]);
real mean_score = dot_product(share, score);
