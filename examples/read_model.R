# Reads the draws and predictions in a bnnstan model. Usage: Rscript read_model.R model.nc
library(ncdf4)
library(posterior)

file <- nc_open(commandArgs(trailingOnly = TRUE)[1])

# ncdf4 reverses the dimensions. This puts them in posterior's order: draw, chain, the rest.
read_draws <- function(name) {
  values <- aperm(ncvar_get(file, name, collapse_degen = FALSE))
  rvar(aperm(values, c(2, 1, seq_along(dim(values))[-(1:2)])), with_chains = TRUE)
}

draws <- draws_rvars(sigma = read_draws("posterior/sigma"), W_in = read_draws("posterior/W_in"))
write.csv(summarise_draws(draws, "mean", "sd", "rhat"), "draws-summary.csv", row.names = FALSE)

# `bnnstan predict model.nc new.csv --out predicted.nc` adds the predictions group.
predictions <- data.frame(
  mean = ncvar_get(file, "predictions/mean"),
  lower = ncvar_get(file, "predictions/lower"),
  upper = ncvar_get(file, "predictions/upper"),
  mean_of_draws = mean(read_draws("predictions/y"))
)
write.csv(predictions, "predictions.csv", row.names = FALSE)
nc_close(file)
