"""The valid names of options. It imports nothing, so that `--help` can list them at once."""

METHODS = ("mclmc", "nuts", "hmc", "advi")
LIKELIHOODS = ("adaptive", "gaussian", "student_t", "heteroscedastic")
PRIORS = ("learned", "isotropic")
