# BGLR's Bayesian lasso, at its default call. The scale is 1 / lambda, so lambda^2 is its precision.
source(file.path(dirname(Sys.getenv("LOWSNR_R")), "bglr_fits.R"))

serve_bglr("BL", function(term, saved) list(
  model = list(
    prior = list(list(kind = "laplace", weight = 1, scale = 1)),
    relative = TRUE,
    scale = list(law = "gamma", a = term$shape, scale = 1 / term$rate, of = "precision")
  ),
  draws = list(scale = 1 / saved("ETA_1_lambda.dat"))
))
