data {
  int N, K;
  matrix[N, K] X;
  vector[N] y;
  array[N] int counts;  // y again, for the families of whole numbers
  int family;  // 1 normal, 2 Bernoulli, 3 Poisson, 4 negative binomial, 5 Student's t
}
parameters {
  real Intercept;
  vector[K] b;
  array[family == 1 || family == 5] real<lower=0> sigma;
  array[family >= 4] real<lower=0> shape;  // phi or nu
}
model {
  Intercept ~ normal(0, 5);
  b ~ normal(0, 2.5);
  sigma ~ normal(0, 1);
  shape ~ gamma(2, 0.1);
  if (family == 1) y ~ normal_id_glm(X, Intercept, b, sigma[1]);
  else if (family == 2) counts ~ bernoulli_logit_glm(X, Intercept, b);
  else if (family == 3) counts ~ poisson_log_glm(X, Intercept, b);
  else if (family == 4) counts ~ neg_binomial_2_log_glm(X, Intercept, b, shape[1]);
  else y ~ student_t(shape[1], Intercept + X * b, sigma[1]);
}
