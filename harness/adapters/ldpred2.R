# The Gibbs sampler of LDpred2, from bigsnpr, at one point of its grid.
# It works on marginal estimates, each with its own sample size, and on the matrix that takes effects to estimates.
source(Sys.getenv("LOWSNR_R"))
suppressMessages(library(bigsnpr))

WARM_UP <- 200

draw <- function(problem, draws, seed) {
  d <- diag(problem$gram)
  if (any(d == 0)) decline("a zero column has no marginal estimate")
  slab <- problem$prior[problem$prior$kind == "normal", ]
  # Estimates are correlations to LDpred2, so effects are put in a unit that keeps them below 1.
  unit <- 1 + 2 * max(abs(problem$field / d))
  estimates <- data.frame(beta = problem$field / d / unit, n_eff = d * unit^2)
  estimates$beta_se <- sqrt((1 - estimates$beta^2) / estimates$n_eff)
  file <- tempfile()
  on.exit(unlink(paste0(file, ".sbk")))
  linkage <- as_SFBM(as(as(problem$gram / d, "CsparseMatrix"), "generalMatrix"), file)
  grid <- data.frame(p = slab$weight, h2 = length(d) * slab$weight * (slab$sd / unit)^2, sparse = FALSE)
  unit * t(snp_ldpred2_grid(linkage, estimates, grid, WARM_UP, draws, return_sampling_betas = TRUE))
}

serve(name = "LDpred2", version = packageVersion("bigsnpr"), priors = c("normal", "spike-normal"), sample = draw)
