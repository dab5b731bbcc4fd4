"""Running a study's replications."""

import logging
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from bnnstan import BNNRegressor, Predictive
from bnnstan.options import check_options
from bnnstan.studies.study import Study

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Example:
    """One method's fit to the first split, kept for the figures."""

    model: BNNRegressor
    predictive: Predictive
    y: pd.Series


def run_study(
    study: Study, replications: int, seed: int, out: Path
) -> tuple[pd.DataFrame, dict[str, Example]]:
    """A row of scores for each replication and method. The first replication's models are saved in `out`."""
    for method in study.methods:
        check_options(study.regressor(method, seed))
    # Compiling is a one-off, and must not count as the first method's time.
    for method in study.methods:
        study.regressor(method, seed).compile()
    results, examples = [], {}
    for replication in range(replications):
        X, X_test, y, y_test = study.split(seed + replication)
        for method in study.methods:
            _log.info("Split %d of %d: %s", replication + 1, replications, method)
            started = time.perf_counter()
            model = study.regressor(method, seed + replication).fit(X, y)
            seconds = time.perf_counter() - started
            figures = model.scores(X_test, y_test) | asdict(model.diagnostics())
            del figures["verdict"]
            results.append({"method": method, "seed": seed + replication, "seconds": seconds, **figures})
            if replication == 0:
                model.save(out / f"{method}.nc", predict=X_test)
                examples[method] = Example(model, model.predict_distribution(X_test), y_test)
    return pd.DataFrame(results), examples
