data {
  int N, K, J;
  matrix[N, K] X;
  array[N] int g;
  vector[N] y;
  int<lower=0, upper=1> centred;
}
parameters {
  real Intercept;
  vector[K] b;
  real<lower=0> sigma, tau;
  vector[J] z;  // each group's own intercept if centred, else its standardised effect
}
model {
  Intercept ~ normal(0, 5);
  b ~ normal(0, 2.5);
  sigma ~ normal(0, 1);
  tau ~ normal(0, 1);
  if (centred) {
    z ~ normal(Intercept, tau);
    y ~ normal_id_glm(X, z[g], b, sigma);
  } else {
    vector[J] a = Intercept + tau * z;
    z ~ std_normal();
    y ~ normal_id_glm(X, a[g], b, sigma);
  }
}
