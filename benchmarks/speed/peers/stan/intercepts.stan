data {
  int N, K, J;
  matrix[N, K] X;
  array[N] int g;
  vector[N] y;
  array[N] int counts;  // y again, for the families of whole numbers
  int family;  // 1 normal, 2 Bernoulli, 3 Poisson
  int<lower=0, upper=1> centred;
}
parameters {
  real Intercept;
  vector[K] b;
  array[family == 1] real<lower=0> sigma;
  real<lower=0> tau;
  vector[J] z;  // each group's own intercept if centred, else its standardised effect
}
model {
  vector[J] a;
  Intercept ~ normal(0, 5);
  b ~ normal(0, 2.5);
  sigma ~ normal(0, 1);
  tau ~ normal(0, 1);
  if (centred) {
    z ~ normal(Intercept, tau);
    a = z;
  } else {
    z ~ std_normal();
    a = Intercept + tau * z;
  }
  if (family == 1) y ~ normal_id_glm(X, a[g], b, sigma[1]);
  else if (family == 2) counts ~ bernoulli_logit_glm(X, a[g], b);
  else counts ~ poisson_log_glm(X, a[g], b);
}
