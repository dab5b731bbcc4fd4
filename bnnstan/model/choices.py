"""The valid names of options."""

METHODS = ("mclmc", "nuts", "hmc", "advi", "vi", "mle", "ensemble", "dropout", "ivon", "subspace")
COMPARED_METHODS = ("mclmc", "ensemble", "dropout", "ivon")
SUBSPACES = ("pca", "bezier")
STARTS = ("adam", "vi")
LIKELIHOODS = ("adaptive", "gaussian", "student_t", "heteroscedastic", "negative_binomial")
PRIORS = ("learned", "isotropic")
OUTCOMES = ("auto", "real", "positive", "count", "ordinal", "class")
