"""Amortized inference on BayesFlow: train once on a small Stan program's simulations, then infer at once.

It is for programs with a few identified parameters, not for a network's weights. See docs/amortized.md.
"""

import logging
import os
from importlib.util import find_spec

from bnnstan.errors import MissingExtraError

if not (find_spec("bayesflow") and find_spec("jax")):
    raise MissingExtraError(
        'Amortized inference needs Python 3.12 or newer, and: pip install "bnnstan[amortized]"'
    )

os.environ.setdefault("KERAS_BACKEND", "jax")
# BayesFlow would otherwise configure the root logger, and every library's messages would be printed.
logging.root.addHandler(_placeholder := logging.NullHandler())
import bayesflow  # noqa: E402, F401
import keras  # noqa: E402

logging.root.removeHandler(_placeholder)
if keras.backend.backend() != "jax":
    raise MissingExtraError(
        "Amortized inference needs Keras on JAX. Set KERAS_BACKEND=jax before importing it."
    )

from bnnstan.amortized.comparison import NOISE_MODELS, ModelComparison, train_comparison  # noqa: E402
from bnnstan.amortized.estimator import Estimator, train  # noqa: E402
from bnnstan.amortized.inferences import Inferences  # noqa: E402
from bnnstan.amortized.loading import load  # noqa: E402

__all__ = ["NOISE_MODELS", "Estimator", "Inferences", "ModelComparison", "load", "train", "train_comparison"]
