"""The command line's grammar and help."""

from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bnnstan import __version__
from bnnstan.model.choices import COMPARED_METHODS, LIKELIHOODS, METHODS
from bnnstan.model.kinds import COLUMNS, SWITCH, Kind
from bnnstan.model.spec import OPTIONS

_TABLE = "a CSV, TSV, Excel or Parquet file, or - for standard input"


def name_list(text: str) -> list[str]:
    return list(dict.fromkeys(map(str.strip, text.split(","))))


def _add_columns(parser: ArgumentParser, flag: str, purpose: str) -> None:
    parser.add_argument(flag, action="append", default=[], metavar="A,B", help=purpose)


def _add_file_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("only if the file leaves it open")
    group.add_argument("--sheet", help="the workbook's sheet")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add = group.add_argument
    add("--missing", action="append", metavar="CODE", help="a code for a missing value, such as -999")
    add(
        "--no-missing",
        dest="missing",
        action="store_const",
        const=[],
        help="numbers such as -999 are measurements",
    )
    add(
        "--schema",
        action="append",
        metavar="COLUMN:SETTING",
        help="how to read a column, such as zip:category or born:order=dmy",
    )


def _add_table(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help=_TABLE)
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    _add_columns(parser, "--columns", "use only these inputs (default: all other columns)")
    _add_columns(parser, "--drop", "leave these columns out")


def _parser_of(kind: Kind) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            return kind.parse(text)
        except ValueError:
            wanted = kind.description if kind.parse in (int, float) else f"of the form {kind.metavar}"
            raise ArgumentTypeError(f"{text!r} is not {wanted}") from None

    return parse


class _AddEntry(Action):
    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        setattr(namespace, self.dest, (getattr(namespace, self.dest) or {}) | dict([values]))


def _add_option(add: Callable[..., Any], name: str, **changes: Any) -> None:
    """The flag of one of the spec's options. If it is not given, its value is None or an empty list."""
    option = OPTIONS[name]
    kind, purpose = option.kind, option.help
    if option.methods != METHODS:
        purpose = f"For {', '.join(option.methods)}. {purpose}"
    if option.default:
        purpose += f" Default: {option.default}."
    how: dict[str, Any] = {"type": _parser_of(kind), "metavar": kind.metavar, "choices": kind.choices}
    if kind is SWITCH:
        how = {"action": BooleanOptionalAction if option.default is None else "store_true", "default": None}
    elif kind is COLUMNS:
        how |= {"action": "append", "default": []}
    elif kind.repeats:
        how["action"] = _AddEntry
    add(option.flag or f"--{name.replace('_', '-')}", dest=name, **{"help": purpose, **how, **changes})


def _add_training(parser: ArgumentParser, compares: bool = False) -> None:
    _add_table(parser)
    parser.add_argument("--weights", metavar="COLUMN", help="a column of case weights")
    titles = ("target", "columns", "model", "inference", "machine")
    groups = {title: parser.add_argument_group(title).add_argument for title in titles}
    groups["target"](
        "--levels", type=name_list, metavar="A,B", help="The labels of a rating, from lowest to highest."
    )
    if compares:
        groups["target"](
            "--likelihoods", type=name_list, metavar="A,B", help=f"From {', '.join(LIKELIHOODS)}."
        )
        usual = f"From {', '.join(METHODS)}. Default: {','.join(COMPARED_METHODS)}."
        groups["inference"]("--methods", type=name_list, default=COMPARED_METHODS, metavar="A,B", help=usual)
        _add_option(groups["inference"], "random_state", default=0, help="The seed. Default: 0.")
    for name, option in OPTIONS.items():
        if option.flag != "" and not (compares and name in ("method", "likelihood", "random_state")):
            _add_option(groups[option.group], name)
    _add_file_options(parser)


def _add_keep_inputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--keep-inputs", action="store_true", help="put the training inputs in the model file"
    )


def _add_splits(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("splits").add_argument
    add("--folds", type=int, default=5, metavar="K", help="default: 5")
    add("--holdout", type=float, metavar="SHARE", help="test once, on this share of the rows")
    add("--group", metavar="COLUMN", help="keep each group's rows on one side; not used as an input")
    add("--time", metavar="COLUMN", help="train on earlier rows and test on later ones")


def _add_explain(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a file that fit wrote")
    parser.add_argument(
        "data", type=Path, nargs="?", help="the rows to average over, such as the training table"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--effect", metavar="COLUMN", help="the mean prediction as this column varies")
    add("--contrast", nargs=3, metavar=("COLUMN", "FROM", "TO"), help="the average change between two values")
    add("--groups", metavar="COLUMN", help="each level's difference from the average level")
    parser.add_argument("--slope", metavar="COLUMN", help="with --groups: the levels' slopes in this column")
    parser.add_argument("--level", type=float, default=0.95, help="of the credible intervals (default: 0.95)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write a CSV file in place of printing")
    _add_file_options(parser)


def _add_amortize(parser: ArgumentParser) -> None:
    steps = parser.add_subparsers(dest="step", required=True, metavar="STEP")
    train = steps.add_parser("train", help="train an estimator on the Stan program's simulations")
    _add_table(train)
    add = train.add_argument
    _add_option(add, "stan_file", required=True, help="sine.stan, or your own small program")
    _add_option(add, "stan_data")
    add(
        "--sizes",
        type=int,
        nargs=2,
        metavar=("FEWEST", "MOST"),
        help="rows of a group (default: the table's)",
    )
    add(
        "--self-consistency",
        type=float,
        default=0.0,
        metavar="WEIGHT",
        help="also learn from the real groups",
    )
    _add_option(add, "effort", default=1.0)
    add("--out", type=Path, required=True, metavar="FILE", help="the estimator, a netCDF file")

    apply = steps.add_parser("apply", help="infer the parameters of each group of a table")
    add = apply.add_argument
    add("estimator", type=Path, help="a file that train wrote")
    add("data", type=Path, help="a table with the inputs, the target and the group")
    add("--out", type=Path, required=True, metavar="FILE", help=".csv for summaries, or .nc for all draws")
    add("--models", type=Path, metavar="FOLDER", help="also save each group's model, for bnnstan predict")
    add("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    add("--no-refit", action="store_true", help="only mark the groups that fail a check")
    for each in (train, apply):
        each.add_argument("--group", required=True, metavar="COLUMN", help="each value is one data set")
        _add_option(each.add_argument, "random_state")
        _add_file_options(each)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="bnnstan",
        description="Bayesian neural-network regression, with the model written in Stan.",
        epilog="Example: bnnstan fit data.csv --target price --out model.nc --report report.html",
    )
    parser.add_argument("--version", action="version", version=f"bnnstan {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")

    fit = command("fit", "fit a model to a table and save it")
    _add_training(fit)
    fit.add_argument("--out", type=Path, required=True, metavar="FILE", help="the model, a netCDF file")
    fit.add_argument("--report", type=Path, metavar="FILE", help="also write an HTML report")
    fit.add_argument(
        "--no-training-data", action="store_true", help="keep even the training targets out of the model file"
    )
    _add_keep_inputs(fit)
    fit.add_argument("--diagnostics", action="store_true", help="also print the sampler's statistics")
    fit.add_argument("--no-verdict", action="store_true", help="skip the out-of-sample checks")

    inspect = command("inspect", "show how a table would be read, and fit nothing")
    inspect.add_argument("data", type=Path, help=_TABLE)
    inspect.add_argument("--target", metavar="COLUMN", help="the column to predict")
    _add_option(inspect.add_argument, "categorical")
    _add_file_options(inspect)

    predict = command("predict", "predict each row of a table, with intervals")
    predict.add_argument("model", type=Path, help="a file that fit wrote")
    predict.add_argument("data", type=Path, help="a table with the model's input columns")
    predict.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="a .csv file, or .nc for the model with predictive draws",
    )
    predict.add_argument("--level", type=float, default=0.95, help="of the intervals (default: 0.95)")
    _add_columns(predict, "--keep", "copy these columns of the table to the CSV file")
    _add_file_options(predict)

    evaluate = command("evaluate", "score on held-out rows, beside a linear baseline")
    _add_training(evaluate)
    _add_splits(evaluate)
    evaluate.add_argument("--out", type=Path, metavar="FILE", help="write each fold's scores to a CSV file")

    compare = command("compare", "cross-validate several methods and likelihoods, and recommend one")
    _add_training(compare, compares=True)
    _add_splits(compare)
    compare.add_argument(
        "--out", type=Path, default=Path("comparison"), metavar="FOLDER", help="default: comparison"
    )

    calibrate = command("calibrate", "make a model's intervals conformal, from held-out rows")
    calibrate.add_argument("model", type=Path, help="a file that fit wrote")
    calibrate.add_argument("data", type=Path, help="rows that were not used to fit, with the target")
    calibrate.add_argument("--out", type=Path, required=True, metavar="FILE", help="the calibrated model")
    _add_keep_inputs(calibrate)
    _add_file_options(calibrate)

    report = command("report", "write an HTML report on a saved model")
    report.add_argument("model", type=Path, help="a file that fit wrote")
    report.add_argument(
        "data", type=Path, nargs="?", help="rows to check it on, or the training table, for the effects"
    )
    report.add_argument(
        "--out", type=Path, default=Path("report.html"), metavar="FILE", help="default: report.html"
    )
    _add_file_options(report)

    _add_explain(command("explain", "say what the columns of a saved model do"))
    _add_amortize(
        command("amortize", "fit one small Stan program to many groups, with a network trained once")
    )
    command("init", "copy the Stan programs to a folder, for editing").add_argument("folder", type=Path)
    command("doctor", "show the toolchain and the cache")
    return parser
