# susieR's single-effect regression. With one column and one effect, its prior is an atom at 0 and a normal slab.
source(Sys.getenv("LOWSNR_R"))

solve_one <- function(problem) {
  if (ncol(problem$X) > 1) decline("with more than one column, SuSiE's prior is not a product")
  slab <- problem$prior[problem$prior$kind == "normal", ]
  fit <- susieR::susie(
    problem$X, problem$y, L = 1, null_weight = 1 - slab$weight, scaled_prior_variance = slab$sd^2 / var(problem$y),
    residual_variance = problem$sigma2, standardize = FALSE, intercept = FALSE,
    estimate_residual_variance = FALSE, estimate_prior_variance = FALSE
  )
  fit$alpha[1] * fit$mu[1]
}

serve(name = "susieR", version = packageVersion("susieR"), priors = c("normal", "spike-normal"), mean_field = solve_one)
