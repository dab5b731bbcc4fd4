// Each row's log probability of each class, up to a constant.
matrix[N, C] logits;
if (C == 2) {
  logits = base + mu * [0, 1];
} else {
  logits = base + f;
}
