"""Which of the compared fits to use, and whether the differences exceed the noise."""

import numpy as np
import pandas as pd
from scipy import stats


def nll_gaps(results: pd.DataFrame) -> pd.DataFrame:
    """Each complete fit's NLL less the best one's, paired by fold, with a 95% margin. The best is first."""
    by_fold = (
        results.rename(columns={"log_loss": "nll"})
        .reindex(columns=["model", "fold", "nll"])
        .pivot(index="fold", columns="model", values="nll")
    )
    by_fold = by_fold.dropna(axis=1)
    if by_fold.empty:
        return pd.DataFrame(columns=["gap", "margin"])
    by_fold = by_fold[by_fold.mean().sort_values().index]
    gaps, folds = by_fold.sub(by_fold.iloc[:, 0], axis=0), len(by_fold)
    # Folds share training rows, so their scores vary less than the truth does (Nadeau and Bengio 2003).
    inflation = np.sqrt(1 / folds + 1 / (folds - 1)) if folds > 1 else np.nan
    return pd.DataFrame(
        {"gap": gaps.mean(), "margin": stats.t.ppf(0.975, folds - 1) * inflation * gaps.std()}
    )


def recommend(results: pd.DataFrame) -> str:
    """A few sentences on the result of `compare`."""
    gaps = nll_gaps(results)
    if set(gaps.index) <= {"linear"}:
        return "No method finished every fold, so none can be recommended."
    best, others = gaps.index[0], gaps.iloc[1:]
    own = results.reindex(columns=["model", "cpu_seconds", "coverage_95"]).groupby("model").mean()
    lines = [f"Use {best}: it has the lowest held-out {'log loss' if 'log_loss' in results else 'NLL'}."]
    if results["fold"].nunique() == 1:
        lines.append("One split gives no standard error, so the differences may be noise.")
    elif len(close := others.index[others["gap"] <= others["margin"]]):
        names = " and ".join(filter(None, [", ".join(close[:-1]), close[-1]]))
        lines.append(f"Its lead over {names} is within noise.")
        fastest = own["cpu_seconds"][close].idxmin()
        if (ratio := own["cpu_seconds"][best] / max(0.01, own["cpu_seconds"][fastest])) >= 1.5:
            lines.append(f"If time matters, {fastest} is {ratio:.1f} times as fast.")
    elif len(others):
        lines.append("Its lead over every other fit is beyond noise.")
    rows = results.loc[results["model"] == best, "rows"].sum()
    if (coverage := own["coverage_95"][best]) < stats.binom.ppf(0.005, rows, 0.95) / rows:
        lines.append(f"Its 95% intervals covered only {coverage:.1%}; bnnstan calibrate can correct that.")
    return " ".join(lines)
