# BGLR's Bayesian ridge regression, at its default call.
source(file.path(dirname(Sys.getenv("LOWSNR_R")), "bglr_fits.R"))

serve_bglr("BRR", function(term, saved) list(
  model = list(prior = list(list(kind = "normal", weight = 1, mean = 0, sd = 1)), scale = scaled_chi_square(term)),
  draws = list(scale = sqrt(saved("ETA_1_varB.dat")))
))
