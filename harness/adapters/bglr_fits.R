# BGLR's default call, for the adapters of its models. Only the number of draws, and their thinning, are changed.
source(Sys.getenv("LOWSNR_R"))
suppressMessages(library(BGLR))

BURN_IN <- 500  # Its default. Its .dat files hold these sweeps too.

scaled_chi_square <- function(prior) list(law = "invgamma", a = prior$df0 / 2, scale = prior$S0 / 2, of = "variance")

# What all of its models share. `term` is its account of the regression term, and `saved` reads one of its files.
default_call <- function(data, draws, model, complete) {
  folder <- paste0(tempfile(), "/")
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  found <- BGLR(data$y, ETA = list(list(X = data$X, model = model, saveEffects = TRUE)),
                nIter = BURN_IN + draws, burnIn = BURN_IN, thin = 1, saveAt = folder, verbose = FALSE)
  saved <- function(name, ...) unname(as.matrix(tail(read.table(paste0(folder, name), ...), draws)))
  term <- found$ETA[[1]]
  shared <- list(
    model = list(intercept = "flat", sigma2 = scaled_chi_square(found)),
    draws = list(beta = readBinMat(paste0(folder, "ETA_1_b.bin")), intercept = saved("mu.dat"), sigma2 = saved("varE.dat")),
    mean = term$b,
    sd = term$SD.b
  )
  modifyList(shared, complete(term, saved))
}

# BayesC. Its manual gives the prior of probIn as a beta law with that mean and `counts` observations.
bayes_c <- function(term, saved, extra_counts = 0) {
  found <- saved("ETA_1_parBayesC.dat", header = TRUE)
  list(
    model = list(
      prior = list(list(kind = "atom", at = 0), list(kind = "normal", mean = 0, sd = 1)),
      scale = scaled_chi_square(term),
      weights = list(law = "dirichlet", alpha = c(term$countsOut, term$countsIn) + extra_counts)
    ),
    draws = list(scale = sqrt(found[, 2]), weights = cbind(1 - found[, 1], found[, 1])),
    inclusion = term$d
  )
}

serve_bglr <- function(model, complete, name = model) {
  serve(name = paste("BGLR", name), version = packageVersion("BGLR"),
        fit = function(data, draws, seed) default_call(data, draws, model, complete))
}
