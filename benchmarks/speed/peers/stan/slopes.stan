// With two effects, LKJ(2) is a density proportional to 1 - rho^2 and the Cholesky factor has a
// closed form, which spares Stan its matrix functions.
data {
  int N, J;
  vector[N] x, y;
  array[N] int g;
  int<lower=0, upper=1> centred;
}
parameters {
  real Intercept, b;
  real<lower=0> sigma, tau0, tau1;
  real<lower=-1, upper=1> rho;
  vector[J] z0, z1;  // each group's own line if centred, else its standardised effects
}
model {
  real unexplained = sqrt(1 - square(rho));
  Intercept ~ normal(0, 5);
  b ~ normal(0, 2.5);
  sigma ~ normal(0, 1);
  tau0 ~ normal(0, 1);
  tau1 ~ normal(0, 1);
  target += log1m(square(rho));
  if (centred) {
    z0 ~ normal(Intercept, tau0);
    z1 ~ normal(b + rho * tau1 / tau0 * (z0 - Intercept), tau1 * unexplained);
    y ~ normal(z0[g] + z1[g] .* x, sigma);
  } else {
    vector[J] level = Intercept + tau0 * z0;
    vector[J] slope = b + tau1 * rho * z0 + tau1 * unexplained * z1;
    z0 ~ std_normal();
    z1 ~ std_normal();
    y ~ normal(level[g] + slope[g] .* x, sigma);
  }
}
