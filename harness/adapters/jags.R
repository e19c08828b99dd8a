# JAGS, through rjags, with the samplers that it chooses itself.
source(Sys.getenv("LOWSNR_R"))
suppressMessages(library(rjags))
load.module("glm", quiet = TRUE)

WARM_UP <- 500
MOST_COLUMNS <- 20  # One sweep of JAGS costs p^3 steps of its interpreter.

PRIORS <- list(
  normal = "beta[j] ~ dnorm(0, pow(sd, -2))",
  uniform = "beta[j] ~ dunif(low, high)",
  atom = "part[j] ~ dcat(weight) \n beta[j] <- at[part[j]]"
)
PARAMETERS <- list(normal = "sd", uniform = c("low", "high"), atom = c("weight", "at"))
MODEL <- "model {
  for (j in 1:p) { %s }
  for (i in 1:n) { y[i] ~ dnorm(inprod(X[i, ], beta), 1 / sigma2) }
}"

draw <- function(problem, draws, seed) {
  if (ncol(problem$X) > MOST_COLUMNS) decline(paste("JAGS is too slow for more than", MOST_COLUMNS, "columns"))
  kind <- problem$prior$kind[1]
  basis <- svd(problem$X)$u  # The likelihood of at most p rotated rows is the same, and far cheaper.
  data <- list(X = crossprod(basis, problem$X), y = drop(crossprod(basis, problem$y)), sigma2 = problem$sigma2)
  data <- c(data, list(n = ncol(basis), p = ncol(problem$X)), as.list(problem$prior[PARAMETERS[[kind]]]))
  inits <- list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = sample.int(1e9, 1))
  model <- jags.model(textConnection(sprintf(MODEL, PRIORS[[kind]])), data, inits, n.adapt = WARM_UP, quiet = TRUE)
  update(model, WARM_UP, progress.bar = "none")
  t(matrix(jags.samples(model, "beta", draws, progress.bar = "none")$beta, ncol = draws))
}

serve(name = "JAGS", version = jags.version(), priors = c("normal", "uniform", "discrete"), sample = draw)
