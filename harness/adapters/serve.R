# lowsnr's line protocol, for an adapter in R. An adapter starts with source(Sys.getenv("LOWSNR_R")), and ends with
#
#   serve(name = "mine", priors = "normal", sample = function(problem, draws, seed) ...)
#
# Each function is a method of the contract, and each other argument is a key of hello. A prior is a data frame with
# a row for each component. A problem also has `gram` and `field`. R's generator is seeded before `sample` and `fit`.

# Call this inside a method to leave a problem unanswered.
decline <- function(reason) {
  stop(errorCondition(reason, class = "lowsnr_declined"))
}

serve <- function(...) {
  given <- list(...)
  methods <- Filter(is.function, given)
  hello <- c(Filter(Negate(is.function), given), list(methods = setdiff(names(methods), "supports")))
  if ("version" %in% names(hello)) hello$version <- as.character(hello$version)

  in_order <- c("problem", "data", "prior", "truth", "d", "theta", "q", "level", "d0", "eigenvalue", "draws", "seed")

  as_prior <- function(parts) {
    for (column in setdiff(names(parts), "kind")) parts[[column]] <- as.double(parts[[column]])
    if ("low" %in% names(parts)) {
      parts$low[is.na(parts$low)] <- -Inf
      parts$high[is.na(parts$high)] <- Inf
    }
    parts
  }

  as_problem <- function(problem) {
    problem$prior <- as_prior(problem$prior)
    problem$gram <- crossprod(problem$X) / problem$sigma2
    problem$field <- drop(crossprod(problem$X, problem$y)) / problem$sigma2
    problem
  }

  answer <- function(request) {
    if (request$method == "hello") return(hello)
    arguments <- request[intersect(in_order, names(request))]
    for (name in intersect(names(arguments), c("prior", "truth"))) arguments[[name]] <- as_prior(arguments[[name]])
    if ("problem" %in% names(arguments)) {
      arguments$problem <- as_problem(arguments$problem)
      if ("supports" %in% names(methods) && !methods$supports(arguments$problem)) decline("supports() returned FALSE")
    }
    if ("data" %in% names(arguments) && "supports" %in% names(methods)) {
      if (!methods$supports(arguments$data)) decline("supports() returned FALSE")
    }
    if ("seed" %in% names(arguments)) set.seed(arguments$seed)
    do.call(methods[[request$method]], unname(arguments))
  }

  input <- file("stdin", "r")
  while (length(line <- readLines(input, n = 1)) > 0) {
    request <- jsonlite::fromJSON(line)
    reply <- tryCatch(
      list(result = answer(request)),
      lowsnr_declined = function(reason) list(declined = conditionMessage(reason)),
      error = function(error) list(error = conditionMessage(error))
    )
    text <- jsonlite::toJSON(c(list(id = request$id), reply), auto_unbox = TRUE, digits = NA, force = TRUE)
    cat("\n", text, "\n", sep = "")
    flush(stdout())
  }
}
