"""The verdict on a model: what was checked, what was found, and what to do next."""

import html
import math
import textwrap
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from bnnstan.posterior.held_out import HeldOut

FAILED, CAUTION, PASSED = STATUSES = ("failed", "caution", "passed")
_WIDTH = 100


def rounded(value: float, digits: int = 3) -> str:
    """As one would say it: 18,200 and 0.0314."""
    if not 1e-4 <= abs(value) < 1e13:
        return f"{value:.{digits}g}"
    short = float(f"{value:.{digits}g}")
    return f"{short:,.{max(0, digits - 1 - math.floor(math.log10(abs(short))))}f}"


@dataclass(frozen=True)
class Finding:
    """The result of one check.

    Attributes
    ----------
    topic : str
        "error", "intervals", "probabilities", "total", "time", "groups" or "sampler".
    status : str
        "passed", "caution" or "failed".
    text : str
        What was found, in plain words.
    advice : str
        What to do about it.
    figures : dict
        The numbers in the text.
    """

    topic: str
    status: str
    text: str
    advice: str = ""
    figures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Verdict:
    """How well a model predicts rows that it has not seen. Print it to read it.

    Attributes
    ----------
    findings : tuple of Finding
        Failed checks first. `verdict["intervals"]` gives one by its topic.
    basis : str
        Where the figures come from.
    """

    target: str
    basis: str
    findings: tuple[Finding, ...]
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    """Averages over many rows, for the report's plots."""
    rows: "HeldOut | None" = field(default=None, compare=False)
    forecast: "pd.DataFrame | None" = field(default=None, compare=False)
    """For plots too, but not saved, since they hold target values."""

    def __post_init__(self) -> None:
        ordered = sorted(self.findings, key=lambda finding: STATUSES.index(finding.status))
        object.__setattr__(self, "findings", tuple(ordered))

    def __getitem__(self, topic: str) -> Finding:
        return {finding.topic: finding for finding in reversed(self.findings)}[topic]

    @property
    def status(self) -> str:
        """That of the worst finding."""
        return self.findings[0].status

    @property
    def passed(self) -> bool:
        """False if a check failed."""
        return self.status != FAILED

    @property
    def figures(self) -> dict[str, float]:
        """The numbers in the findings."""
        return {name: value for finding in self.findings for name, value in finding.figures.items()}

    @property
    def headline(self) -> str:
        count = sum(finding.status == self.status for finding in self.findings)
        if len(self.findings) == 1 and self.status == CAUTION:
            return f"The model of {self.target} has not been checked."
        return {
            FAILED: f"The model of {self.target} failed {count} check{'s' * (count > 1)}.",
            CAUTION: f"The model of {self.target} failed no check, but calls for caution.",
            PASSED: f"The model of {self.target} passed every check.",
        }[self.status]

    @property
    def next_step(self) -> str:
        """The advice of the worst finding that has any."""
        advice = next((finding.advice for finding in self.findings if finding.advice), None)
        return advice or "Use it to predict rows like those that it was fitted to."

    def with_findings(self, *findings: Finding) -> "Verdict":
        return replace(self, findings=(*self.findings, *findings))

    def with_intervals(self, finding: Finding) -> "Verdict":
        """For a model whose intervals have changed since it was checked."""
        others = (each for each in self.findings if each.topic != "intervals")
        return Verdict(self.target, self.basis, (*others, finding))

    def to_dict(self) -> dict[str, Any]:
        findings = list(map(asdict, self.findings))
        return {"target": self.target, "basis": self.basis, "findings": findings, "curves": self.curves}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Verdict":
        findings = tuple(Finding(**each) for each in saved["findings"])
        return cls(saved["target"], saved["basis"], findings, saved["curves"])

    def __repr__(self) -> str:
        marks = {FAILED: "FAILED", CAUTION: "caution", PASSED: "ok"}
        items = [
            textwrap.fill(
                each.text, _WIDTH, initial_indent=f"  {marks[each.status]:<9}", subsequent_indent=" " * 11
            )
            for each in self.findings
        ]
        closing = [textwrap.fill(text, _WIDTH) for text in (self.basis, f"Next: {self.next_step}")]
        return "\n".join([self.headline, *items, *closing])

    def _repr_html_(self) -> str:
        items = "".join(f"<li><b>{each.status}:</b> {html.escape(each.text)}</li>" for each in self.findings)
        headline, basis, next_step = map(html.escape, (self.headline, self.basis, self.next_step))
        return f"<p><b>{headline}</b></p><ul>{items}</ul><p>{basis}</p><p><b>Next:</b> {next_step}</p>"
