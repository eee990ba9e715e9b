# Rscript lme4.R FILE.csv FORMULA FAMILY
# Prints the seconds of the fit, its log-likelihood, and the coefficients.
suppressPackageStartupMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE)
formula <- as.formula(arguments[2])

# The settings that lme4's vignette on performance advises, short of changing the likelihood.
fit <- function(rows) {
  if (arguments[3] == "normal") {
    lmer(formula, rows, REML = FALSE, control = lmerControl(calc.derivs = FALSE))
  } else {
    glmer(formula, rows, binomial, glmerControl(optimizer = "nloptwrap", calc.derivs = FALSE))
  }
}

invisible(suppressMessages(fit(droplevels(data[as.integer(data$g) <= 40, ]))))  # loads the methods
seconds <- system.time(found <- fit(data))[["elapsed"]]
cat(sprintf("%.17g", c(seconds, logLik(found), fixef(found))))
