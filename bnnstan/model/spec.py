"""What the user asked for. Each option is declared once, here, for its check, its flag and its help.

Only the standard library is imported, so that `--help` is quick.
"""
# ruff: noqa: RUF009

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

from bnnstan import limits
from bnnstan.errors import InputError
from bnnstan.model import kinds
from bnnstan.model.choices import LIKELIHOODS, METHODS, OUTCOMES, PRIORS, STARTS, SUBSPACES
from bnnstan.model.kinds import AMOUNT, COLUMNS, COUNT, SWITCH, Kind, one_of

_OPTIMISERS = ("vi", "mle", "ensemble", "dropout", "ivon", "subspace")


@dataclass(frozen=True)
class Option:
    default: Any
    kind: Kind
    group: str
    """"columns", "target", "model", "inference" or "machine". The classifier has no target options, and
    those of the machine change no result and are not saved."""
    help: str
    methods: Sequence[str] = METHODS
    flag: str | None = None
    """If it is not the name with hyphens. With an empty one, no flag is made for it."""


def _option(default: Any, kind: Kind, group: str, help: str, **details: Any) -> Any:
    return field(default=default, metadata={"option": Option(default, kind, group, help, **details)})


def _setting(methods: Sequence[str], kind: Kind, help: str, default: Any = None) -> Any:
    return _option(default, kind, "inference", help, methods=methods)


@dataclass(frozen=True)
class Spec:
    """A checked set of options. None leaves a choice to the method or to the data."""

    method: str = _option("mclmc", one_of(METHODS), "inference", "How the posterior is explored.")
    likelihood: str = _option(
        "adaptive", one_of(LIKELIHOODS), "target", "The noise. The default learns the target's shape."
    )
    hidden: str | Sequence[int] = _option(
        "auto",
        kinds.WIDTHS,
        "model",
        "The widths of the hidden layers. The default grows with the rows; none is a linear model.",
    )
    _: KW_ONLY

    outcome: str = _option(
        "auto",
        one_of(OUTCOMES),
        "target",
        "The values that the target can take. The default reads it from y.",
    )
    bounds: tuple[float | None, float | None] | None = _option(
        None, kinds.BOUNDS, "target", "The target's limits. Either may be open, and rows may lie on one."
    )
    censored: Hashable | None = _option(
        None,
        kinds.COLUMN,
        "target",
        "A column that holds true or right where the truth is above y, left where it is at most y, and false "
        "or none elsewhere. It is no input, and is not needed to predict.",
    )
    exposure: Hashable | None = _option(
        None, kinds.COLUMN, "target", "A column, such as time at risk, that multiplies a count's mean."
    )
    log_target: bool = _option(False, SWITCH, "target", "Model log(y). Results stay in y's own units.")
    nu: float | None = _option(None, AMOUNT, "target", "Fixes the degrees of freedom of student_t.")

    categorical: Sequence[Hashable] = _option(
        (), COLUMNS, "columns", "Columns to treat as categories, whatever they hold."
    )
    schema: Mapping[Hashable, Any] | None = _option(
        None,
        kinds.VALUES,
        "columns",
        "How to read some columns, such as {'zip': 'category', 'born': {'order': 'dmy'}}.",
        flag="",
    )
    missing: Sequence[Any] | None = _option(
        None,
        Kind("a list of codes"),
        "columns",
        "Codes for a missing value, such as [-999]. With [], every number is a measurement.",
        flag="",
    )
    linear: Sequence[Hashable] = _option(
        (), COLUMNS, "columns", "Columns that get a coefficient, and stay out of the network."
    )
    keep_in_network: Sequence[Hashable] = _option(
        (), COLUMNS, "columns", "Linear columns that the network gets as well."
    )
    varying: Mapping[Hashable, Hashable] | None = _option(
        None,
        kinds.pairs("COLUMN:GROUP", ":", "{'Days': 'Subject'}"),
        "columns",
        "Linear columns whose slopes vary by a group, with partial pooling.",
    )
    weights_are_counts: bool = _option(
        False, SWITCH, "columns", "A weight of 5 stands for five observations. By default weights are shares."
    )

    prior: str = _option(
        "learned",
        one_of(PRIORS),
        "model",
        "Scales learned from the data, or normal(0, prior_scale) on every weight of a plain network.",
    )
    prior_scale: float = _option(1.0, AMOUNT, "model", "The prior sd of the weights.")
    stan_file: Any = _option(None, kinds.PROGRAM, "model", "Your own Stan program; see bnnstan init.")
    stan_data: Mapping[str, Any] | None = _option(
        None, kinds.VALUES, "model", "Values for data that your program adds; as a flag, a JSON file."
    )
    stan_columns: Mapping[str, Hashable] | None = _option(
        None,
        kinds.pairs("NAME=COLUMN", "=", "{'offset': 'log_years'}"),
        "model",
        "Columns for per-row data that your program adds. They are passed as they are, and are no inputs.",
    )

    effort: float = _option(1.0, AMOUNT, "inference", "Multiplies the steps, and so the time.")
    chains: int | None = _option(None, COUNT, "inference", "A sampler's chains, or the fits in a mixture.")
    warmup: int | None = _option(
        None, COUNT, "inference", "A chain's warm-up steps, or an optimiser's iterations."
    )
    draws: int | None = _option(None, COUNT, "inference", "The draws kept from each chain.")
    random_state: Any = _option(
        None, kinds.SEED, "inference", "The seed. By default a new one is drawn and recorded.", flag="--seed"
    )
    minibatch: bool | None = _setting(
        ["mclmc"], SWITCH, "Take gradients from one block of rows at a time. The default goes by table size."
    )
    start: str | None = _setting(
        ["mclmc", "nuts", "hmc"], one_of(STARTS), "Start at a trained network (adam), or a variational draw."
    )
    max_depth: int | None = _setting(["nuts"], COUNT, "The limit on tree depth.")
    step_size: float | None = _setting(["hmc"], AMOUNT, "The step size. By default it is tuned in warm-up.")
    leapfrog_steps: int | None = _setting(["hmc"], COUNT, "The steps for each draw.")
    full_rank: bool = _setting(["advi"], SWITCH, "Fit a full covariance matrix.", False)
    rank: int | None = _setting(
        ["vi", "subspace"], COUNT, "The rank of a correlated part, or the subspace's dimension."
    )
    early_stopping: bool | None = _setting(
        _OPTIMISERS, SWITCH, "Hold rows out to decide when to stop. The default goes by rows per weight."
    )
    dropout_rate: float | None = _setting(["dropout"], kinds.SHARE, "The share of hidden units dropped.")
    subspace: str | None = _setting(["subspace"], one_of(SUBSPACES), "How the directions are found.")
    temperature: float | None = _setting(["subspace"], AMOUNT, "Divides the log likelihood.")

    n_jobs: int | None = _option(
        None, kinds.THREADS, "machine", "Threads; by default all cores.", flag="--jobs"
    )
    threads_per_chain: int | None = _option(
        None, COUNT, "machine", "By default, the threads that the chains leave idle."
    )
    scheduler: str | None = _option(None, kinds.ADDRESS, "machine", "A Dask scheduler for chains or folds.")
    progress: bool | None = _option(
        None, SWITCH, "machine", "Show progress bars. By default they show on a terminal only.", flag=""
    )

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            if (value := getattr(self, name)) is not None or option.default is not None:
                option.kind.require(name, value)
        for name in foreign_settings(vars(self), self.method):
            owners = " or ".join(map(repr, OPTIONS[name].methods))
            raise InputError(f"{name} is a setting of method {owners}, not of {self.method!r}.")
        limits.require_within(self.rank or 0, limits.RANK, "directions in this rank")
        limits.require_within(len(self.widths or ()), limits.LAYERS, "hidden layers")
        if self.nu and self.likelihood != "student_t" and self.stan_file is None:
            raise InputError("nu can be fixed only with likelihood 'student_t'.")
        if self.exposure is not None and self.likelihood != "negative_binomial" and self.stan_file is None:
            raise InputError("An exposure needs the likelihood 'negative_binomial'.")
        if self.log_target and (self.outcome == "class" or self.likelihood == "negative_binomial"):
            raise InputError("Classes and the likelihood 'negative_binomial' cannot have a log target.")

    @property
    def program_name(self) -> str:
        """Of the bundled program that is used if there is no `stan_file`."""
        return "classifier" if self.outcome == "class" else self.likelihood

    @property
    def widths(self) -> tuple[int, ...] | None:
        """Of the hidden layers, or None if the data decide."""
        if isinstance(self.hidden, str):
            return None
        return tuple(map(int, self.hidden if isinstance(self.hidden, Iterable) else [self.hidden]))


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Spec)}


def options_in(*groups: str) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.group in groups]


def foreign_settings(options: Mapping[str, Any], method: str) -> list[str]:
    """Those that are set, but belong to other methods."""
    owned = (name for name, option in OPTIONS.items() if option.methods != METHODS)
    return [name for name in owned if method not in OPTIONS[name].methods and options.get(name)]
