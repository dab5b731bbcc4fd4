"""An estimator's `__init__` and the docs of its parameters, made from the spec."""

import inspect
import textwrap
from collections.abc import Callable, Collection
from dataclasses import field, fields, make_dataclass
from typing import TypeVar

from bnnstan.model.choices import METHODS
from bnnstan.model.spec import OPTIONS, Spec

Class = TypeVar("Class", bound=type)


def _entry(name: str) -> str:
    option = OPTIONS[name]
    kind = option.kind
    takes = ", ".join(map(repr, kind.choices)) if kind.choices else kind.description
    owners = "" if option.methods == METHODS else f" For {', '.join(option.methods)}."
    text = textwrap.fill(option.help + owners, 100, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {takes}, default={option.default!r}\n{text}"


def with_parameters(without: Collection[str] = ()) -> Callable[[Class], Class]:
    """scikit-learn reads the parameters from the signature, which must therefore list them all."""
    own = [each for each in fields(Spec) if each.name not in without]

    def decorate(estimator: Class) -> Class:
        declared = [(each.name, each.type, field(default=each.default, kw_only=each.kw_only)) for each in own]  # type: ignore[call-overload]
        estimator.__init__ = make_dataclass(estimator.__name__, declared).__init__  # type: ignore[misc]
        summary, mark, rest = inspect.cleandoc(estimator.__doc__ or "").partition("Attributes\n")
        entries = "\n".join(_entry(each.name) for each in own)
        estimator.__doc__ = f"{summary}Parameters\n----------\n{entries}\n\n{mark}{rest}"
        return estimator

    return decorate
