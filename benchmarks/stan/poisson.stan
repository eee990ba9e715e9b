data {
  int N, K;
  matrix[N, K] X;
  array[N] int y;
}
parameters {
  real Intercept;
  vector[K] b;
}
model {
  Intercept ~ normal(0, 5);
  b ~ normal(0, 2.5);
  y ~ poisson_log_glm(X, Intercept, b);
}
