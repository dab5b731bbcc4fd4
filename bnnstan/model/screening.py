"""Quick linear looks at the target's ranks, which tell the network where to spend its weights."""

import numpy as np
import pandas as pd

ROWS = 20_000

_MOST_PICKS = 60
# What a cosine's squared z-score must average for it to be worth its cost.
_COSINE_PRICE = 3.0


def _ranks(y: np.ndarray) -> np.ndarray:
    ranks = pd.Series(y).rank(pct=True).to_numpy()
    return ranks - ranks.mean()


def residuals(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of a ridge regression, so that the other columns do not hide what one column does."""
    ranks, features = _ranks(y), features - features.mean(axis=0)
    ridge = (1 + features.shape[1] / 10) * np.eye(features.shape[1])
    return ranks - features @ np.linalg.solve(features.T @ features + ridge, features.T @ ranks)


def pick_features(features: np.ndarray, y: np.ndarray) -> list[int]:
    """Forward selection, for as long as the best feature left beats what chance would give among so many."""
    left, rest = features - features.mean(axis=0), _ranks(y)
    picked: list[int] = []
    while len(picked) < min(_MOST_PICKS, len(y) // 5):
        lengths = np.sqrt(np.einsum("ij,ij->j", left, left)) + 1e-6
        best = int(np.argmax(strengths := (rest @ left / lengths) ** 2))
        if strengths[best] <= 2 * np.log(features.shape[1]) * rest.var():
            break
        direction = left[:, best] / lengths[best]
        rest = rest - direction * (direction @ rest)
        left -= np.outer(direction, direction @ left)
        picked.append(best)
    return picked


def useful_cosines(cosines: np.ndarray, unexplained: np.ndarray) -> int:
    """How many of these, from the first on, explain more than chance would."""
    centred = cosines - cosines.mean(axis=0)
    scores = (unexplained @ centred) ** 2 / (np.sum(centred**2, axis=0) * unexplained.var() + 1e-12)
    gains = np.r_[0, np.cumsum(scores - _COSINE_PRICE)]
    return int(gains.argmax()) if gains.max() > 2 * _COSINE_PRICE else 0
