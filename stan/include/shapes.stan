int first_width = L > 0 ? width[1] : 0;
int last_width = L > 0 ? width[L] : D;
int hidden_rows = L > 1 ? max(width[1:(L - 1)]) : 0;
int hidden_cols = L > 1 ? max(width[2:L]) : 0;

// Under learned scales, a unit's summed input is about 3: sharp enough for steps and kinks.
vector[L + 1] fan_in_gain;
for (l in 1:(L + 1)) {
  fan_in_gain[l] = 3 / sqrt(fmax(1, l == 1 ? D : width[l - 1]));
}
