# Times one R sampler for rivals.py. Reads the file "in", writes the draws to "out" and prints the seconds.
# Given a slab's weight and sd as well, BGLR writes its inclusion probabilities instead.
arguments <- commandArgs(trailingOnly = TRUE)
sizes <- setNames(as.list(as.integer(arguments[2:5])), c("p", "n", "draws", "warm"))
slab <- as.numeric(arguments[-(1:5)])
p <- sizes$p
values <- readBin("in", "double", p * p + p)
gram <- matrix(values[seq_len(p * p)], p)
field <- values[p * p + seq_len(p)]
suppressMessages(library(arguments[1], character.only = TRUE))
set.seed(1)

if (arguments[1] == "tmvtnorm") {
  centre <- solve(gram, field)
  seconds <- system.time(
    draws <- rtmvnorm(sizes$draws, mean = centre, H = gram, lower = rep(-1, p), upper = rep(1, p),
                      algorithm = "gibbs", burn.in.samples = sizes$warm, start.value = rep(0, p))
  )
} else {
  firm <- 1e10  # Prior counts this large fix a hyperparameter.
  prior <- list(model = "BayesC", probIn = 0.5, counts = firm, df0 = firm, S0 = firm, saveEffects = TRUE)
  if (length(slab)) {
    prior <- modifyList(prior, list(probIn = slab[1], S0 = firm * slab[2]^2, saveEffects = FALSE))
  }
  seconds <- system.time(
    fit <- BLRCross(my = 0, vy = 1, n = sizes$n, XX = gram, Xy = field, nIter = sizes$draws + sizes$warm,
             burnIn = sizes$warm, thin = 1, df0 = firm, S0 = firm, priors = list(prior),
             idPriors = rep(1L, p), verbose = FALSE)
  )
  draws <- if (length(slab)) fit$ETA[[1]]$d else readBinMat(list.files(pattern = "b\\.bin$")[1])
}
writeBin(as.vector(t(draws)), "out")
cat(seconds[["elapsed"]], "\n")
