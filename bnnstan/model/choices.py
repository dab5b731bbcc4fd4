"""The valid names of options. It imports nothing, so that `--help` can list them at once."""

METHODS = ("mclmc", "nuts", "hmc", "advi", "vi", "mle", "ensemble", "dropout", "ivon", "subspace")
COMPARED_METHODS = ("mclmc", "ensemble", "dropout", "ivon")
SUBSPACES = ("pca", "bezier")
STARTS = ("adam", "vi")
LIKELIHOODS = ("adaptive", "gaussian", "student_t", "heteroscedastic")
PRIORS = ("learned", "isotropic")
