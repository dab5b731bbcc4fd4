"""The command line's grammar and help."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path

from bnnstan import __version__
from bnnstan.model.choices import COMPARED_METHODS, LIKELIHOODS, METHODS, PRIORS, STARTS, SUBSPACES


def _widths(text: str) -> tuple[int, ...]:
    try:
        return () if text == "none" else tuple(map(int, text.split(",")))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of widths such as 20,20, or none") from None


def name_list(text: str) -> list[str]:
    return list(dict.fromkeys(map(str.strip, text.split(","))))


def _add_columns(parser: ArgumentParser, flag: str, purpose: str) -> None:
    parser.add_argument(flag, action="append", default=[], metavar="A,B", help=purpose)


def _add_file_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("only if the file leaves it open")
    group.add_argument("--sheet", help="the workbook's sheet")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")


def _add_table(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a CSV, TSV, Excel or Parquet file")
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    _add_columns(parser, "--columns", "use only these inputs (default: all other columns)")
    _add_columns(parser, "--drop", "leave these columns out")


def _add_training(parser: ArgumentParser, compares: bool = False) -> None:
    _add_table(parser)
    _add_columns(parser, "--categorical", "treat these columns as categories")
    _add_columns(parser, "--linear", "give these columns a linear term, and keep them out of the network")
    _add_columns(parser, "--keep-in-network", "linear columns that the network gets as well")
    parser.add_argument("--weights", metavar="COLUMN", help="a column of case weights")
    parser.add_argument(
        "--log-target", action="store_true", help="model log(target); results stay in its units"
    )
    _add_file_options(parser)

    add = parser.add_argument_group("model").add_argument
    if compares:
        add(
            "--likelihoods",
            type=name_list,
            metavar="A,B",
            help=f"from {', '.join(LIKELIHOODS)} (default: adaptive)",
        )
    else:
        add(
            "--likelihood",
            choices=LIKELIHOODS,
            help="default: adaptive, which learns the noise's tails and size",
        )
    add("--hidden", type=_widths, metavar="W,W", help="layer widths, or none (default: by table size)")
    add("--prior", choices=PRIORS, help="default: learned")
    add("--prior-scale", type=float, metavar="SD", help="prior sd of the weights (default: 1)")
    add("--nu", type=float, help="fix the degrees of freedom of student_t")
    add("--stan-file", type=Path, metavar="FILE", help="your own Stan program; see bnnstan init")
    add("--stan-data", type=Path, metavar="FILE", help="JSON values for data that your program adds")

    add = parser.add_argument_group("inference").add_argument
    if compares:
        usual = f"from {', '.join(METHODS)} (default: {','.join(COMPARED_METHODS)})"
        add("--methods", type=name_list, default=COMPARED_METHODS, metavar="A,B", help=usual)
    else:
        add("--method", choices=METHODS, help="default: mclmc")
    add("--effort", type=float, help="multiplies the steps, and so the time (default: 1)")
    add(
        "--seed",
        type=int,
        dest="random_state",
        metavar="SEED",
        default=0 if compares else None,
        help="default: 0" if compares else "default: a new one, which is recorded",
    )
    add("--chains", type=int, metavar="N")
    add("--warmup", type=int, metavar="N", help="warm-up steps of a chain; for an optimiser, its iterations")
    add("--draws", type=int, metavar="N", help="draws kept from each chain")
    add("--minibatch", action=BooleanOptionalAction, help="mclmc: default by table size")
    add("--max-depth", type=int, metavar="N", help="nuts: limit on tree depth")
    add("--step-size", type=float, metavar="SIZE", help="hmc: default tuned in warm-up")
    add("--leapfrog-steps", type=int, metavar="N", help="hmc: steps for each draw")
    add("--full-rank", action="store_true", help="advi: a full covariance matrix")
    add("--start", choices=STARTS, help="mclmc, nuts, hmc: where chains start (default: adam)")
    add("--rank", type=int, metavar="N", help="vi: rank of a correlated part; subspace: its dimension")
    add("--early-stopping", action=BooleanOptionalAction, help="optimisers: default by rows per weight")
    add("--dropout-rate", type=float, metavar="SHARE", help="dropout: the share of hidden units dropped")
    add("--subspace", choices=SUBSPACES, help="subspace: how it is found (default: pca)")
    add("--temperature", type=float, help="subspace: divides the log likelihood (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="run chains or folds on this Dask cluster")
    add("--jobs", type=int, dest="n_jobs", metavar="N", help="threads (default: all cores)")
    add("--threads-per-chain", type=int, metavar="N", help="default: those that the chains leave idle")


def _add_splits(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("splits").add_argument
    add("--folds", type=int, default=5, metavar="K", help="default: 5")
    add("--holdout", type=float, metavar="SHARE", help="test once, on this share of the rows")
    add("--group", metavar="COLUMN", help="keep each group's rows on one side; not used as an input")
    add("--time", metavar="COLUMN", help="train on earlier rows and test on later ones")


def _add_amortize(parser: ArgumentParser) -> None:
    steps = parser.add_subparsers(dest="step", required=True, metavar="STEP")
    train = steps.add_parser("train", help="train an estimator on the Stan program's simulations")
    _add_table(train)
    train.set_defaults(categorical=[], linear=[], keep_in_network=[])
    add = train.add_argument
    add("--stan-file", type=Path, required=True, metavar="FILE", help="sine.stan, or your own small program")
    add("--stan-data", type=Path, metavar="FILE", help="JSON values for data that your program adds")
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
    add("--effort", type=float, default=1.0, help="multiplies the training steps (default: 1)")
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
        each.add_argument("--seed", type=int, dest="random_state", metavar="SEED", help="default: a new one")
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
        "--no-training-data", action="store_true", help="keep training rows out of the model file"
    )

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
    _add_file_options(calibrate)

    report = command("report", "write an HTML report on a saved model")
    report.add_argument("model", type=Path, help="a file that fit wrote")
    report.add_argument("data", type=Path, nargs="?", help="held-out rows (default: the training rows)")
    report.add_argument(
        "--out", type=Path, default=Path("report.html"), metavar="FILE", help="default: report.html"
    )
    _add_file_options(report)

    _add_amortize(
        command("amortize", "fit one small Stan program to many groups, with a network trained once")
    )
    command("init", "copy the Stan programs to a folder, for editing").add_argument("folder", type=Path)
    command("doctor", "show the toolchain and the cache")
    return parser
