# BGLR's Gibbs sampler on sufficient statistics, behind lowsnr's line protocol.
# BLRCross always samples its hyperparameters, so they get priors worth FIXED observations.
suppressMessages(library(BGLR))
library(jsonlite)

FIXED <- 1e14
WARM_UP <- 200

draw <- function(problem, draws, seed) {
  X <- problem$X + 0  # BLRCross needs doubles, and whole numbers arrive as integers.
  y <- problem$y + 0
  slab <- problem$prior[problem$prior$kind == "normal", ]
  prior <- list(model = "BRR", df0 = FIXED, S0 = FIXED * slab$sd^2, saveEffects = TRUE)
  if (nrow(problem$prior) > 1) {
    prior <- modifyList(prior, list(model = "BayesC", probIn = slab$weight, counts = FIXED))
  }
  folder <- tempfile()
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  set.seed(seed)
  # my and vy only set where the noise variance starts: at vy * (1 - R2).
  suppressMessages(BLRCross(
    n = length(y), my = 0, vy = 2 * problem$sigma2, R2 = 0.5, XX = crossprod(X), Xy = drop(crossprod(X, y)),
    priors = list(prior), idPriors = rep(1L, ncol(X)), df0 = FIXED, S0 = FIXED * problem$sigma2,
    nIter = WARM_UP + draws, burnIn = WARM_UP, thin = 1, saveAt = paste0(folder, "/"), verbose = FALSE
  ))
  readBinMat(file.path(folder, "ETA_1_b.bin"))
}

answer <- function(request) {
  if (request$method == "hello") {
    return(list(result = list(name = "BGLR BLRCross", methods = "sample", priors = c("normal", "spike-normal"))))
  }
  list(result = draw(request$problem, request$draws, request$seed))
}

input <- file("stdin", "r")
while (length(line <- readLines(input, n = 1)) > 0) {
  request <- fromJSON(line)
  reply <- tryCatch(answer(request), error = function(e) list(error = conditionMessage(e)))
  cat(toJSON(c(list(id = request$id), reply), auto_unbox = TRUE, digits = 8), "\n", sep = "")
  flush(stdout())
}
