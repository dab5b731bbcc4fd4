"""The linear term's coefficients, in the user's units. docs/linear-terms.md says what they mean."""

import numpy as np
import pandas as pd

from bnnstan.data.inputs import Observations
from bnnstan.errors import InputError
from bnnstan.posterior.diagnostics import convergence
from bnnstan.posterior.fit import Fit
from bnnstan.posterior.predictive import tails_of

_BATCH_ROWS = 500


def _network_slopes(fit: Fit, observed: Observations) -> np.ndarray:
    """For each draw, the regression of the network's output on the features that both parts have."""
    design, empty = fit.design, fit.design.model()
    is_shared = design.encoder.is_shared[design.encoder.is_linear]
    gram = moments = np.zeros(())
    for start in range(0, len(observed.y), _BATCH_ROWS):
        batch = observed.take(slice(start, start + _BATCH_ROWS))
        rows = design.rows(batch.codes)
        shared = np.c_[np.ones(len(batch.y)), rows["X_linear"][:, is_shared]]
        network = empty.bind(rows | {"X_linear": 0 * rows["X_linear"]}, want_location=1)
        outputs = network.write(fit.positions, ["location"])["location"]
        gram, moments = (
            total + (shared.T * batch.weights) @ values
            for total, values in ((gram, shared), (moments, outputs.T))
        )
    slopes = np.zeros((len(fit.positions), len(is_shared)))
    slopes[:, is_shared] = np.linalg.lstsq(gram, moments, rcond=1e-10)[0][1:].T
    return slopes


def coefficient_draws(fit: Fit, observed: Observations) -> np.ndarray:
    """By chain, draw and term."""
    encoder, beta = fit.design.encoder, fit.parameters["beta"]
    if encoder.is_shared.any():
        beta = beta + _network_slopes(fit, observed).reshape(beta.shape)
    return fit.design.target.spread * beta @ encoder.linear_terms.to_numpy().T


def summarise(fit: Fit, level: float) -> pd.DataFrame:
    if fit.coefficients is None:
        raise InputError("This model has no linear term. Fit it with linear=[columns].")
    pooled = fit.coefficients.reshape(-1, fit.coefficients.shape[-1])
    lower, upper = np.quantile(pooled, tails_of(level), axis=0)
    r_hat, ess = (
        convergence(fit.coefficients) if fit.is_markov and fit.chains_and_draws[1] >= 8 else (np.nan,) * 2
    )
    columns = {"mean": pooled.mean(axis=0), "sd": pooled.std(axis=0), "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"r_hat": r_hat, "ess": ess}, fit.design.encoder.linear_terms.index)
