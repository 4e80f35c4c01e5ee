"""What every proof returns. Renderers draw these records and know no proof."""

from enum import StrEnum
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct, json, to_builtins

SUMMARY_FORMAT = 1

Cell: TypeAlias = str | bool | int | float | None


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"

    @property
    def exit_code(self) -> int:
        return {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCONCLUSIVE: 3}[self]


class Gate(Struct, frozen=True):
    """One condition that the verdict rests on."""

    name: str  # the setting that asked for it, where there is one
    verdict: Verdict
    message: str
    observed: float | None = None
    limit: float | None = None


class Interval(Struct, frozen=True):
    """A 95% interval, and the number of distinct cases behind it."""

    low: float
    high: float
    n: int


class Finding(Struct, frozen=True):
    """Something a person should know, in a sentence. A report lists the weightiest first."""

    kind: str
    message: str
    ids: list[str] = []
    examples: list[str] = []  # a few cases, quoted verbatim


class Table(Struct, frozen=True):
    """Rows for people to read. Format shares and units before they go in."""

    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""
    left_out: int = 0  # rows that exist but are not in `rows`
    detail: bool = False  # case by case: for the HTML page, where it can be searched


class Point(NamedTuple):
    x: float | str
    y: float | None  # None is off the scale, as an infinite percentile is
    low: float | None = None
    high: float | None = None


class Series(Struct, frozen=True):
    name: str
    points: list[Point]


class Marker(Struct, frozen=True):
    """A labelled line across a chart: a limit, or the knee."""

    axis: Literal["x", "y"]
    value: float
    label: str


class Axis(Struct, frozen=True):
    label: str = ""
    scale: Literal["linear", "log", "share"] = "linear"


class Chart(Struct, frozen=True):
    """`bars` has a named x for each point. A `strip` shades each x by its y, in one row."""

    title: str
    kind: Literal["bars", "lines", "scatter", "strip"]
    series: list[Series]
    x: Axis = Axis()
    y: Axis = Axis()
    markers: list[Marker] = []
    note: str = ""


class Ranked(Struct, frozen=True):
    id: str
    text: str = ""
    good: bool = False  # known to be a right answer


class Ranking(Struct, frozen=True):
    name: str
    hits: list[Ranked]


class Comparison(Struct, frozen=True):
    """Rankings for one query, side by side. Between two, the moves are drawn."""

    title: str
    rankings: list[Ranking]
    note: str = ""


class Report(Struct, frozen=True, kw_only=True):
    """The outcome of a proof: its verdict, and the evidence."""

    proof: str
    target: str
    verdict: Verdict
    headline: str  # the result in one line
    gates: list[Gate] = []
    metrics: dict[str, Any] = {}
    intervals: dict[str, Interval] = {}
    findings: list[Finding] = []
    tables: list[Table] = []
    charts: list[Chart] = []
    comparisons: list[Comparison] = []
    provenance: dict[str, Any] = {}
    reports: list["Report"] = []  # the proofs that `run` or `demo` ran
    ungated: bool = False  # it measured something, and no gate was set on it
    plain: str | None = None  # text for scripts, printed in place of the terminal report

    def summary(self) -> dict[str, Any]:
        """The report as `--json` writes it."""
        parts = {"reports": [report.summary() for report in self.reports]} if self.reports else {}
        summary = {
            "format": SUMMARY_FORMAT,
            "proof": self.proof,
            "target": self.target,
            "verdict": self.verdict,
            "headline": self.headline,
            "gates": self.gates,
            "metrics": self.metrics | parts,
            "intervals": self.intervals,
            "findings": self.findings,
            "provenance": self.provenance,
        }
        # The round trip leaves plain types only, and makes infinity null.
        return json.decode(encode(summary), type=dict[str, Any])

    def assert_passed(self) -> None:
        """Fail a test, with the findings, unless the verdict is a pass."""
        __tracebackhide__ = True
        if self.verdict is not Verdict.PASS:
            raise AssertionError(str(self))

    def __str__(self) -> str:
        lines = [f"{self.proof} on {self.target}: {self.verdict}. {self.headline}"]
        lines += [f"  {gate.verdict}: {gate.message}" for gate in self.gates if gate.verdict != Verdict.PASS]
        for finding in self.findings:
            lines += [f"  {finding.kind}: {finding.message}", *(f"    {each}" for each in finding.examples)]
        return "\n".join(lines + [str(report) for report in self.reports])

    def __repr__(self) -> str:
        return f"<Report {self.proof} on {self.target}: {self.verdict}>"

    def _repr_html_(self) -> str:
        # Notebooks look for this method on the object, so it has to reach up to the renderer.
        from searchproof.render.html import notebook_html

        return notebook_html(self)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, carrying a report of what had finished by then."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def encode(value: Any) -> bytes:
    """Any part of a report as JSON. Neither a numpy number nor a stray byte in a query may cost a run its result."""
    try:
        return json.encode(value, enc_hook=_plain)
    except UnicodeEncodeError:
        return json.encode(_encodable(to_builtins(value, enc_hook=_plain)))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_encodable(key): _encodable(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(part) for part in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
