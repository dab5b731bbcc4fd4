/**
 * A nearly standard normal value for each key, and 0 for a key of 0: a sum of 8 fast waves in `seed`.
 * With a parameter as the seed it is new in each draw, yet the same for all rows with that key,
 * in whichever batch they are predicted. A random number generator could not promise that.
 */
vector keyed_normal(data vector key, real seed) {
  return sin(seed * (key * exp(linspaced_row_vector(8, 9, 10)))) * rep_vector(0.5, 8);
}

/** Each row's entry of `effects`. A row of a new level has a key, and gets a new draw. */
vector look_up(vector effects, array[] int index, data vector key, real seed) {
  vector[size(index)] own = effects[index];
  if (sum(key) > 0) own = own .* (1 - fmin(key, 1)) + keyed_normal(key, seed);
  return own;
}
