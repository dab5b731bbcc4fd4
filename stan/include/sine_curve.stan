vector curve(vector x, real theta0, real theta1, real theta2) {
  return theta0 + theta1 * sin(theta2 * x);
}
