# BGLR's BayesC at its default call, with the model that it documents.
source(file.path(dirname(Sys.getenv("LOWSNR_R")), "bglr_fits.R"))

serve_bglr("BayesC", bayes_c)
