data {
  int N;
  vector[N] x, y;
}
parameters {
  real low, middle;
  real<lower=0> rise, slope, sigma;
}
model {
  low ~ normal(0, 5);
  middle ~ normal(0, 2);
  rise ~ lognormal(1, 1);
  slope ~ lognormal(0, 1);
  sigma ~ normal(0, 1);
  y ~ normal(low + rise * inv_logit(slope * (x - rep_vector(middle, N))), sigma);
}
