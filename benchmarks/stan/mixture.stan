data {
  int N;
  vector[N] y;
}
parameters {
  real<lower=0, upper=1> w;
  ordered[2] mu;
  real<lower=0> sigma1, sigma2;
}
model {
  // Whole-vector arithmetic has a cheaper gradient than a loop over log_mix, and rep_vector lets
  // stanc keep each vector as one autodiff node.
  vector[N] first = log(w / sigma1) - 0.5 / square(sigma1) * square(y - rep_vector(mu[1], N));
  vector[N] second = log((1 - w) / sigma2)
                     - 0.5 / square(sigma2) * square(y - rep_vector(mu[2], N));
  w ~ beta(2, 2);
  mu ~ normal(0, 5);
  sigma1 ~ lognormal(0, 1);
  sigma2 ~ lognormal(0, 1);
  target += sum(first) + sum(log1p_exp(second - first));
}
