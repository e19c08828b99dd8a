# BGLR's Gibbs sampler on sufficient statistics.
# BLRCross always samples its hyperparameters, so they get priors worth FIXED observations.
source(Sys.getenv("LOWSNR_R"))
suppressMessages(library(BGLR))

FIXED <- 1e14
WARM_UP <- 200

draw <- function(problem, draws, seed) {
  X <- problem$X
  slab <- problem$prior[problem$prior$kind == "normal", ]
  prior <- list(model = "BRR", df0 = FIXED, S0 = FIXED * slab$sd^2, saveEffects = TRUE)
  if (nrow(problem$prior) > 1) {
    prior <- modifyList(prior, list(model = "BayesC", probIn = slab$weight, counts = FIXED))
  }
  folder <- tempfile()
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  # my and vy only set where the noise variance starts: at vy * (1 - R2).
  suppressMessages(BLRCross(
    n = nrow(X), my = 0, vy = 2 * problem$sigma2, R2 = 0.5, XX = crossprod(X), Xy = drop(crossprod(X, problem$y)),
    priors = list(prior), idPriors = rep(1L, ncol(X)), df0 = FIXED, S0 = FIXED * problem$sigma2,
    nIter = WARM_UP + draws, burnIn = WARM_UP, thin = 1, saveAt = paste0(folder, "/"), verbose = FALSE
  ))
  readBinMat(file.path(folder, "ETA_1_b.bin"))
}

serve(name = "BGLR BLRCross", version = packageVersion("BGLR"), priors = c("normal", "spike-normal"), sample = draw)
