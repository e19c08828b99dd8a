# MCMCpack's MCMCregress at its default priors: flat coefficients, and an inverse gamma noise variance.
source(Sys.getenv("LOWSNR_R"))
suppressMessages(library(MCMCpack))

FLAT <- 1e8  # A normal this many times wider than any coefficient stands for the flat prior.

fit <- function(data, draws, seed) {
  found <- as.matrix(MCMCregress(y ~ X, data = data, mcmc = draws, seed = seed))
  wide <- FLAT * sd(data$y) / min(apply(data$X, 2, sd))
  list(
    model = list(
      prior = list(list(kind = "normal", weight = 1, mean = 0, sd = wide)),
      intercept = "flat",
      sigma2 = list(law = "invgamma", a = 0.001 / 2, scale = 0.001 / 2, of = "variance")
    ),
    draws = list(intercept = found[, 1], beta = found[, 1 + seq_len(ncol(data$X))], sigma2 = found[, "sigma2"])
  )
}

# Under a flat prior there is a posterior only if the columns and the intercept are independent, with rows to spare.
supports <- function(data) qr(cbind(1, data$X))$rank == ncol(data$X) + 1 && nrow(data$X) > ncol(data$X) + 1

serve(name = "MCMCpack MCMCregress", version = packageVersion("MCMCpack"), fit = fit, supports = supports)
