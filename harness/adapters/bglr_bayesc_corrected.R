# BGLR's BayesC with the model that it samples, which has one more prior count on each side, and without its SD.b.
source(file.path(dirname(Sys.getenv("LOWSNR_R")), "bglr_fits.R"))

serve_bglr("BayesC", function(term, saved) c(bayes_c(term, saved, extra_counts = 1), list(sd = NULL)), "BayesC, corrected")
