data {
  int N, K;
  vector[N] y;
}
parameters {
  simplex[K] w;
  ordered[K] mu;
  vector<lower=0>[K] sigma;
}
model {
  // Whole-vector arithmetic has a cheaper gradient than a loop over log_mix, and rep_vector lets
  // stanc keep each vector as one autodiff node.
  vector[N] total = log(w[1] / sigma[1]) - 0.5 / square(sigma[1]) * square(y - rep_vector(mu[1], N));
  for (k in 2 : K) {
    vector[N] next = log(w[k] / sigma[k]) - 0.5 / square(sigma[k]) * square(y - rep_vector(mu[k], N));
    total = total + log1p_exp(next - total);
  }
  w ~ dirichlet(rep_vector(2, K));
  mu ~ normal(0, 5);
  sigma ~ lognormal(0, 1);
  target += sum(total);
}
