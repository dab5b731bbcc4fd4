"""Inference methods. Each is a module with frozen `Options`, and `run(model, options, seed) -> Draws`."""

from dataclasses import fields
from importlib import import_module

from bnnstan.engine.model import Model
from bnnstan.execution.threads import thread_count
from bnnstan.methods.common import Draws
from bnnstan.model.spec import Spec

NEED_EXECUTABLE = ("nuts", "hmc", "advi")


def run_method(model: Model, spec: Spec, seed: int) -> Draws:
    """The spec's method. What the spec leaves at None takes the method's own default."""
    method = import_module(f"{__name__}.{spec.method}")
    given = {each.name: getattr(spec, each.name, None) for each in fields(method.Options)}
    options = {name: value for name, value in given.items() if value is not None}
    options |= {"workers": thread_count(spec.n_jobs), "progress": spec.progress}
    return method.run(model, method.Options(**options), seed)
