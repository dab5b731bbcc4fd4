"""The checks behind a verdict. One fails only if its gap is both beyond chance and large enough to matter."""

from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from bnnstan.posterior.held_out import HeldOut
from bnnstan.posterior.verdict import CAUTION, FAILED, PASSED, Finding, Verdict, rounded

# Of one test on a right model. A verdict makes about a dozen.
_FALSE_ALARM, _DOUBT = 0.001, 0.05
# For each level, the coverage under which intervals mislead.
_TOO_FEW = {0.95: 0.915, 0.5: 0.4}
_TOO_MANY = 0.7
_MATERIAL, _LARGE = 0.05, 0.15
_PARTS, _FEWEST_IN_PART, _FEWEST_ROWS = ("low", "middling", "high"), 20, 30
_MOST_PAIRS = 2_000_000
_LEVELS = np.arange(0.05, 1, 0.05)


def _listed(texts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def _chance_of_so_few(share: float, expected: float, rows: float) -> float:
    """The binomial's lower tail, for counts that need not be whole."""
    hits = share * rows
    return float(special.betainc(rows - hits, hits + 1, 1 - expected)) if hits < rows else 1.0


def _chance_of_gap(share: float, expected: float, rows: float) -> float:
    return 2 * min(_chance_of_so_few(share, expected, rows), _chance_of_so_few(1 - share, 1 - expected, rows))


def _standard_error(rows: HeldOut, values: np.ndarray) -> float:
    spread = np.linalg.norm(rows.cluster_totals(values - rows.average(values))) / rows.weights.sum()
    return float(spread / np.sqrt(1 - 1 / max(2.0, rows.effective_rows)))


def _chance_of_mean(rows: HeldOut, values: np.ndarray) -> float:
    """Of so high a mean, if the true one is 0."""
    mean, error = rows.average(values), _standard_error(rows, values)
    freedom = max(1.0, rows.effective_rows - 1)
    return float(special.stdtr(freedom, -mean / error)) if error > 0 else float(mean <= 0)


def _discordance(rows: HeldOut, prediction: np.ndarray) -> np.ndarray:
    """Each row's part in 1 less Harrell's C, over the pairs whose order censoring leaves known."""
    low, high = np.where(rows.censoring < 0, -np.inf, rows.y), np.where(rows.censoring > 0, np.inf, rows.y)
    rivals = np.linspace(0, len(low) - 1, min(len(low), 1 + _MOST_PAIRS // len(low))).astype(int)
    order = (low[:, None] > high[rivals]).astype(int) - (high[:, None] < low[rivals])
    pairs = np.abs(order) * rows.weights[rivals]
    wrong = np.sum(pairs * (1 - order * np.sign(prediction[:, None] - prediction[rivals])) / 2, axis=1)
    return wrong / (rows.average(pairs.sum(axis=1)) or 1)


def _losses(rows: HeldOut, prediction: np.ndarray) -> np.ndarray:
    if rows.is_classes:
        return -np.log(np.maximum(1e-6, prediction[np.arange(len(rows.y)), rows.y.astype(int)]))
    return _discordance(rows, prediction) if rows.censoring.any() else (rows.y - prediction) ** 2


def _error(rows: HeldOut, prediction: np.ndarray) -> float:
    """Log loss for classes, the share of pairs out of order under censoring, and else RMSE."""
    mean = rows.average(_losses(rows, prediction))
    return mean if rows.is_classes or rows.censoring.any() else mean**0.5


def _baselines(rows: HeldOut) -> dict[str, np.ndarray]:
    # Folds give a constant several values, whose order means nothing.
    constant = np.zeros(len(rows.y)) if rows.censoring.any() else rows.constant
    return {
        name: each for name, each in (("constant", constant), ("linear", rows.linear)) if each is not None
    }


def _error_text(rows: HeldOut) -> tuple[str, dict[str, float]]:
    predictions = {"model": rows.prediction, **_baselines(rows)}
    errors = {name: _error(rows, each) for name, each in predictions.items()}

    def compared(values: dict[str, str]) -> str:
        names = {"constant": "a constant", "linear": "a linear model"}
        others = [f"{values[key]} for {name}" for key, name in names.items() if key in values]
        return f", against {_listed(others)}" if others else ""

    def named(figure: str, values: dict[str, float]) -> dict[str, float]:
        return {figure if name == "model" else f"{figure}_{name}": each for name, each in values.items()}

    if rows.censoring.any():
        right = {name: 1 - each for name, each in errors.items()}
        said = {name: f"{each:.0%}" for name, each in right.items()}
        text = f"it puts {said['model']} of pairs of rows in the right order{compared(said)}"
        return text, named("concordance", right)
    said = {name: rounded(each) for name, each in errors.items()}
    if not rows.is_classes:
        # Two standard errors, by the delta method.
        margin = _standard_error(rows, _losses(rows, rows.prediction)) / (errors["model"] or 1)
        text = f"a typical error (RMSE) is {said['model']} ± {rounded(margin, 2)}{compared(said)}"
        return text, named("rmse", errors) | {"rmse_margin": margin}
    right = {name: rows.average(each.argmax(axis=1) == rows.y) for name, each in predictions.items()}
    shares = {name: f"{each:.0%}" for name, each in right.items()}
    text = (
        f"it picks the right class for {shares['model']} of rows{compared(shares)}. "
        f"Its log loss (lower is better) is {said['model']}{compared(said)}"
    )
    return text, named("accuracy", right) | named("log_loss", errors)


def _ranks_rows(rows: HeldOut) -> bool:
    """Whether higher predictions go with higher values. A few huge errors can hide that from the RMSE."""
    if rows.is_classes or rows.censoring.any():
        return False
    ranks = [stats.rankdata(each) for each in (rows.prediction, rows.y)]
    return _chance_of_mean(rows, np.prod([each - rows.average(each) for each in ranks], axis=0)) < _DOUBT / 5


def check_error(rows: HeldOut) -> Finding:
    text, figures = _error_text(rows)
    text, own, baselines = f"{text[0].upper()}{text[1:]}.", _losses(rows, rows.prediction), _baselines(rows)
    excess = {name: own - _losses(rows, each) for name, each in baselines.items()}
    if rows.censoring.any():
        # Each pair is counted from both its rows, so the mean varies twice as much as the rows suggest.
        excess = {name: 2 * each - rows.average(each) for name, each in excess.items()}
    for name, remedy in (
        ("constant", "Look for wrong values in the table, or for rows unlike the rest."),
        ("linear", "Refit with more effort, or as a linear model (hidden=(), or --hidden none)."),
    ):
        if name not in baselines:
            continue
        is_worse = _error(rows, rows.prediction) > (1 + _MATERIAL) * _error(rows, baselines[name])
        if is_worse and _chance_of_mean(rows, excess[name]) < _FALSE_ALARM:
            return Finding("error", FAILED, f"A {name} model predicts better. {text}", remedy, figures)
    if "constant" in excess and _chance_of_mean(rows, -excess["constant"]) > _DOUBT and not _ranks_rows(rows):
        advice = "Predictions will differ little between rows. More rows or more telling columns would help."
        return Finding("error", CAUTION, f"It is not clearly better than a constant. {text}", advice, figures)
    return Finding("error", PASSED, text, figures=figures)


def _holds_too_few(rows: HeldOut, level: float) -> bool:
    share = rows.coverage(level)
    return share < _TOO_FEW[level] and _chance_of_so_few(share, level, rows.effective_rows) < _FALSE_ALARM


def check_intervals(rows: HeldOut) -> Finding:
    has_parts = len(rows.y) >= len(_PARTS) * _FEWEST_IN_PART
    parts = dict(zip(_PARTS, rows.parts(len(_PARTS)), strict=True)) if has_parts else {}
    figures = {"coverage_95": rows.coverage(0.95), "coverage_50": rows.coverage(0.5)}
    figures |= {f"coverage_95_{name}": part.coverage(0.95) for name, part in parts.items()}
    text = f"The 95% intervals held {figures['coverage_95']:.0%} of the rows"
    if parts:
        shares = [f"{figures[f'coverage_95_{name}']:.0%}" for name in parts]
        text += f": {_listed(shares)} where the prediction is {_listed(_PARTS)}"
    places = {"": rows} | {f" where the prediction is {name}": part for name, part in parts.items()}
    for level in _TOO_FEW:
        for where, part in places.items():
            if _holds_too_few(part, level):
                inner = f": the 50% ones held {part.coverage(level):.0%}" * (level == 0.5)
                advice = (
                    "Do not rely on the intervals yet. Refit with the default model and more effort, or "
                    "calibrate them on rows kept aside."
                )
                failure = f"The intervals miss too often{where}{inner}. {text}."
                return Finding("intervals", FAILED, failure, advice, figures)
    for where, part in places.items():
        share = part.coverage(0.5)
        if share > _TOO_MANY and _chance_of_so_few(1 - share, 0.5, part.effective_rows) < _FALSE_ALARM:
            doubt = (
                f"The intervals are wider than they need be{where}: the 50% ones held {share:.0%}. {text}."
            )
            advice = "The intervals err on the safe side. More effort, or calibration, may narrow them."
            return Finding("intervals", CAUTION, doubt, advice, figures)
    return Finding("intervals", PASSED, f"{text}.", figures=figures)


def _check_median(rows: HeldOut) -> Finding:
    """Censored rows have no total."""
    share = rows.share_between(0.5, 1)
    text = f"Allowing for censoring, {share:.0%} of the rows exceeded their predicted median, as half should."
    figures = {"above_median": share}
    if abs(share - 0.5) > _MATERIAL and _chance_of_gap(share, 0.5, rows.effective_rows) < _FALSE_ALARM:
        text = f"Predictions run {'low' if share > 0.5 else 'high'}. {text.replace('as half', 'where half')}"
        return Finding("total", FAILED, text, "Check which rows are marked as censored.", figures)
    return Finding("total", PASSED, text, figures=figures)


def check_total(rows: HeldOut, is_amount: bool = True) -> Finding:
    if rows.censoring.any():
        return _check_median(rows)
    observed, fitted = rows.average(rows.y), rows.average(rows.prediction)
    spread = rows.average((rows.y - observed) ** 2) ** 0.5 or 1
    # A ratio means nothing for values of both signs, and hides any gap in values far from zero.
    if is_amount and rows.y.min() >= 0 and 0 < min(observed, fitted) < 5 * spread:
        gap, figures = fitted / observed - 1, {"total_ratio": fitted / observed}
        size = f"{abs(gap):.0%}" if abs(gap) >= 0.095 else f"{abs(gap):.1%}"
        place = "within 0.1% of" if abs(gap) < 0.001 else f"{size} {'above' if gap > 0 else 'below'}"
        text = f"The predicted total is {place} the observed one"
        # A skewed sample that lacks its few largest values looks surer than it is, so allow for one.
        y = rows.y * np.where((gap > 0) & (np.arange(len(rows.y)) == rows.y.argmax()), 3, 1)
        excess = np.log(fitted / rows.average(y)) + rows.prediction / fitted - y / rows.average(y)
    else:
        # A gap of a fifth of the sd counts as one of 5%.
        gap = (fitted - observed) / spread / 4
        figures, excess = {"mean_error": fitted - observed}, rows.prediction - rows.y
        digits = 2 + int(np.clip(np.ceil(np.log10(1 + abs(observed) / spread)), 1, 8))
        said, seen = rounded(fitted, digits), rounded(observed, digits)
        text = f"The predictions average {said}, and the observed values {seen}"
    chance = 2 * _chance_of_mean(rows, np.sign(gap) * excess)
    if abs(gap) > _MATERIAL and chance < _FALSE_ALARM:
        advice = "Do not add these predictions up. Refit with the default likelihood and more effort."
        return Finding("total", FAILED, f"{text}, which is more than chance explains.", advice, figures)
    if abs(gap) > _LARGE and (chance < _DOUBT or not 1 / 1.5 < 1 + gap < 1.5):
        advice = "Before adding predictions up, check the total on more rows, with evaluate."
        return Finding("total", CAUTION, f"{text}. On so few rows that may be chance.", advice, figures)
    excuse = ", which is within chance" * (abs(gap) > _MATERIAL)
    return Finding("total", PASSED, f"{text}{excuse}.", figures=figures)


def _rates(rows: HeldOut, label: int) -> tuple[float, float]:
    """The mean probability of a class, and its share of the rows."""
    return rows.average(rows.prediction[:, label]), rows.average(rows.y == label)


def _checked_classes(rows: HeldOut) -> range:
    count = rows.prediction.shape[1]
    return range(count == 2, count)


def _worst_rate(parts: Sequence[tuple[HeldOut, int]]) -> tuple[bool, int, str]:
    """Whether any part's class came true at a rate unlike its probability, which class, and how."""
    chances = []
    for part, label in parts:
        said, seen = _rates(part, label)
        matters = abs(said - seen) > _MATERIAL * min(1, 10 * min(said, 1 - said))
        chance = _chance_of_gap(seen, said, part.effective_rows)
        chances.append((not matters or chance * len(parts) > 3 * _FALSE_ALARM, -abs(said - seen)))
    worst = chances.index(min(chances))
    part, label = parts[worst]
    given, true = (f"{rounded(100 * each, 2)}%" for each in _rates(part, label))
    return not chances[worst][0], label, f"a probability of {given} on average, and it came true for {true}"


def check_probabilities(rows: HeldOut, labels: Sequence[str]) -> list[Finding]:
    count = int(np.clip(len(rows.y) // _FEWEST_IN_PART, 1, 4))
    classes = _checked_classes(rows)
    parts = [(part, label) for label in classes for part in rows.parts(count, rows.prediction[:, label])]
    is_wrong, label, rates = _worst_rate(parts)
    # Overconfidence among many classes is spread too thin for those parts to show.
    sure, right = rows.average(rows.prediction.max(axis=1)), rows.average(rows.prediction.argmax(1) == rows.y)
    advice = "Do not rely on the probabilities yet. Refit with the default method and more effort."
    if is_wrong:
        text = f"The probabilities do not hold. One band of rows gave {labels[label]!r} {rates}."
    else:
        is_wrong = (
            abs(sure - right) > _MATERIAL and _chance_of_gap(right, sure, rows.effective_rows) < _FALSE_ALARM
        )
        text = (
            f"The probabilities {'do not hold' if is_wrong else 'hold, from low to high'}. "
            f"The likeliest class was given {sure:.0%} on average, and came true for {right:.0%} of the rows."
        )
    reliability = Finding("probabilities", FAILED if is_wrong else PASSED, text, advice * bool(is_wrong))
    is_wrong, label, rates = _worst_rate([(rows, label) for label in classes])
    text = f"The class totals {'do not match' if is_wrong else 'match'}: {labels[label]!r} had {rates}."
    return [reliability, Finding("total", FAILED if is_wrong else PASSED, text, advice * is_wrong)]


def check_harder_rows(topic: str, what: str, rows: HeldOut, usual: HeldOut | None) -> Finding:
    """On later rows or new groups, beside `usual` rows that were held out at random."""
    text, figures = _error_text(rows)
    text = f"On {what}, {text}."
    if rows.is_classes:
        is_wrong = _worst_rate([(rows, label) for label in _checked_classes(rows)])[0]
    else:
        figures["coverage_95"] = rows.coverage(0.95)
        is_wrong = _holds_too_few(rows, 0.95)
        text += f" The 95% intervals held {figures['coverage_95']:.0%}."
    figures = {f"{name}_by_{topic}": value for name, value in figures.items()}
    use = "forecasts" if topic == "time" else "new groups"
    if is_wrong:
        text = f"{use.capitalize()} go wrong more often than the model expects. {text}"
        advice = f"Do not rely on it for {use}. Look for what changes, and add a column that says so."
        return Finding(topic, FAILED, text, advice, figures)
    if usual is not None and _error(rows, rows.prediction) > 1.5 * _error(usual, usual.prediction):
        advice = f"For {use}, go by these figures, and not by those on random rows."
        return Finding(topic, CAUTION, f"{use.capitalize()} are harder. {text}", advice, figures)
    return Finding(topic, PASSED, text, figures=figures)


def sampler_findings(problems: Sequence[str]) -> list[Finding]:
    advice = "Mend the sampler's problem first, since it may explain any other."
    return [Finding("sampler", FAILED, problem, advice) for problem in problems]


def _binned(rows: HeldOut, prediction: np.ndarray, observed: np.ndarray) -> list[list[float]]:
    """The mean prediction, the mean observation and the effective rows, in bands of the prediction."""
    plain = HeldOut(observed, rows.weights, rows.censoring, prediction)
    parts = plain.parts(int(np.clip(len(observed) // _FEWEST_IN_PART, 1, 10)))
    return [[each.average(each.prediction), each.average(each.y), each.effective_rows] for each in parts]


def curves(rows: HeldOut, labels: Sequence[str] = ()) -> dict[str, list[list[float]]]:
    """Averages that can be saved without giving away a row: reliability by class, or else coverage."""
    if rows.is_classes:
        return {
            str(labels[label]): _binned(rows, rows.prediction[:, label], rows.y == label)
            for label in _checked_classes(rows)
        }
    return {"coverage": [[float(level), rows.coverage(level), rows.effective_rows] for level in _LEVELS]}


def judge(rows: HeldOut, target: str, basis: str, labels: Sequence[str] = ()) -> Verdict:
    """Every check on one set of held-out rows."""
    labels = [str(label) for label in labels]
    others = (
        check_probabilities(rows, labels)
        if rows.is_classes
        else [check_intervals(rows), check_total(rows, not labels)]
    )
    findings = [check_error(rows), *others]
    if len(rows.y) < _FEWEST_ROWS:
        text = f"With {len(rows.y)} rows to check on, only a gross fault would show."
        findings.append(Finding("rows", CAUTION, text, "Check it again when you have more rows."))
    return Verdict(target, basis, tuple(findings), curves(rows, labels), rows)
