# Reads the draws and predictions in a bnnstan model. Usage: Rscript read_model.R model.nc
library(ncdf4)
library(posterior)

file <- nc_open(commandArgs(trailingOnly = TRUE)[1])

# ncdf4 reverses the dimensions. This puts them back.
read_values <- function(name) aperm(ncvar_get(file, name, collapse_degen = FALSE))

# posterior's order is draw, chain, the rest.
read_draws <- function(name) {
  values <- read_values(name)
  rvar(aperm(values, c(2, 1, seq_along(dim(values))[-(1:2)])), with_chains = TRUE)
}

parameters <- grep("^posterior/", names(file$var), value = TRUE)
draws <- as_draws_rvars(setNames(lapply(parameters, read_draws), basename(parameters)))
write.csv(summarise_draws(draws, "mean", "sd", "rhat"), "draws-summary.csv", row.names = FALSE)

# `bnnstan predict model.nc new.csv --out predicted.nc` adds the predictions group.
if ("predictions/mean" %in% names(file$var)) {
  predictions <- data.frame(
    mean = ncvar_get(file, "predictions/mean"),
    lower = ncvar_get(file, "predictions/lower"),
    upper = ncvar_get(file, "predictions/upper"),
    mean_of_draws = mean(read_draws("predictions/y"))
  )
  write.csv(predictions, "predictions.csv", row.names = FALSE)
}

# Classes and ratings have a probability for each label.
if ("predictions/probability" %in% names(file$var)) {
  probabilities <- read_values("predictions/probability")
  colnames(probabilities) <- file$dim[["predictions/label"]]$vals
  write.csv(probabilities, "probabilities.csv", row.names = FALSE)
}
nc_close(file)
