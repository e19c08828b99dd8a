# ashr's posterior under a fixed prior, as `tilt`: an estimate theta / d with the standard error 1 / sqrt(d).
source(Sys.getenv("LOWSNR_R"))

LEAST_WEIGHT <- 1e-10  # ash's pi_thresh. It drops lighter parts on purpose.

tilt <- function(prior, d, theta) {
  if (any(d == 0)) decline("d = 0 is no estimate with a standard error")
  if (any(prior$weight < LEAST_WEIGHT)) decline("ash drops a part of so small a weight")
  law <- if (prior$kind[1] == "uniform") {
    ashr::unimix(1, prior$low, prior$high)
  } else {
    ashr::normalmix(prior$weight, rep(0, nrow(prior)), ifelse(prior$kind == "atom", 0, prior$sd))
  }
  fit <- ashr::ash(theta / d, 1 / sqrt(d), g = law, fixg = TRUE, outputlevel = c("PosteriorMean", "PosteriorSD"))
  list(ashr::get_pm(fit), ashr::get_psd(fit)^2)
}

serve(
  name = "ashr", version = packageVersion("ashr"), priors = c("normal", "uniform", "spike-normal", "normal-mixture"),
  tilt = tilt
)
