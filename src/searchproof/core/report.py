"""What every proof returns."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from msgspec import Struct, json, structs

from searchproof.core.errors import InputError
from searchproof.core.evidence import Chart, Comparison, Coverage, Figure, Interval, Review, Table
from searchproof.core.jsontext import to_json
from searchproof.core.wording import count, one_line

SUMMARY_FORMAT = 1
TITLED_IDS = 200  # of a finding: as many as its page lists
_OTHER_FINDINGS, _EXAMPLES = 5, 3  # in a failed assertion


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
    findings: tuple[str, ...] = ()  # the kinds of finding that say why it does not pass

    def naming(self, *kinds: str) -> "Gate":
        """Returns the gate with these as its findings, unless it passes, or is left open by errors."""
        return self if self.verdict is Verdict.PASS else structs.replace(self, findings=self.findings or kinds)

    def shown(self) -> dict[str, Any]:
        return {name: value for name, value in structs.asdict(self).items() if name != "findings" or value}


class Finding(Struct, frozen=True):
    """Something a person should know, in a sentence. A report lists the weightiest first."""

    kind: str
    message: str
    ids: list[str] = []
    examples: list[str] = []  # a few cases, quoted verbatim
    data: dict[str, Any] = {}  # its facts as JSON values, for programs; the message is for people
    cases: Sequence[int] = ()  # the failing cases that it accounts for, as its report's `evidence` numbers them
    titles: dict[str, str] = {}  # of its first ids, where they are rows; for the page
    subhead: str = ""  # the sentence of its message that the page shows under the first, such as what its rows share

    @property
    def next_step(self) -> str:
        """What to do about it. Only the findings of a run say."""
        return str(self.data.get("next", ""))

    def shown(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("kind", "message", "ids", "examples", "data")}

    def as_known(self) -> "Finding":
        """Returns the finding, marked as one that the baseline had too."""
        return structs.replace(self, data=self.data | {"known": True})


class Report(Struct, frozen=True, kw_only=True):
    """The outcome of a proof: its verdict, and the evidence."""

    proof: str
    target: str
    verdict: Verdict
    headline: str  # the result in one line
    gates: list[Gate] = []
    metrics: dict[str, Any] = {}
    intervals: dict[str, Interval] = {}
    figures: dict[str, Figure] = {}  # for `--track` alone; one that is not finite is left out
    findings: list[Finding] = []
    tables: list[Table] = []
    charts: list[Chart] = []
    comparisons: list[Comparison] = []
    comparisons_left_out: int = 0
    review: Review | None = None  # of a change, where the answers from before it are known
    coverage: Coverage | None = None  # for `run`, which sums up that of its proofs in `covered`
    covered: str = ""
    provenance: dict[str, Any] = {}
    reports: list["Report"] = []  # the proofs that `run` or `demo` ran
    ungated: bool = False  # it measured something, and no gate was set on it
    alert: str = ""  # bad news that is no failure; it is shown in place of the word "pass"
    plain: str | None = None  # text for scripts, printed in place of the terminal report
    evidence: Any = None  # for the diagnosis: see `diagnosis/cases.py`

    def without_evidence(self) -> "Report":
        """Returns the report as it is kept and shown, once it has been diagnosed."""
        findings = [structs.replace(finding, cases=()) for finding in self.findings]
        parts = [part.without_evidence() for part in self.reports]
        return structs.replace(self, findings=findings, reports=parts, evidence=None)

    def summary(self) -> dict[str, Any]:
        """The report as `--json` writes it."""
        parts = {"reports": [report.summary() for report in self.reports]} if self.reports else {}
        summary = {
            "format": SUMMARY_FORMAT,
            "proof": self.proof,
            "target": self.target,
            "verdict": self.verdict,
            "headline": self.headline,
            "gates": [gate.shown() for gate in self.gates],
            "metrics": self.metrics | parts,
            "intervals": self.intervals,
            "findings": [finding.shown() for finding in self.findings],
            "provenance": self.provenance,
        }
        # The round trip leaves plain types only, and makes infinity null.
        return json.decode(to_json(summary), type=dict[str, Any])

    def assert_passed(self) -> None:
        """Fail a test, with the findings and last of all the cause, unless the verdict is a pass."""
        __tracebackhide__ = True
        if self.verdict is not Verdict.PASS:
            raise AssertionError("\n".join(self._failure()))

    def _failure(self) -> Iterator[str]:
        """The end of a test's output is what people read, so the cause comes last."""
        yield f"{self.proof} on {self.target}: {self.verdict}. {self.headline}"
        unpassed = [part for part in self.reports if part.verdict is not Verdict.PASS]
        yield from (f"  {part.proof}: {part.verdict}. {part.headline}" for part in unpassed)
        gates = (gate for report in (self, *unpassed) for gate in report.gates if gate.verdict is not Verdict.PASS)
        yield from (f"  {gate.verdict}: {gate.message}" for gate in gates)
        explained = next((report for report in (self, *unpassed) if report.findings), None)
        if explained is None:
            return
        cause = explained._leading_finding()
        others = [finding for finding in explained.findings if finding is not cause]
        yield from (f"  {finding.kind}: {finding.message}" for finding in others[:_OTHER_FINDINGS])
        if len(others) > _OTHER_FINDINGS:
            yield f"  and {count(len(others) - _OTHER_FINDINGS, 'more finding')}"
        if out := self.provenance.get("out"):
            yield f"  Report: {Path(out, 'report.html')}"
        yield from (f"For example: {one_line(example, 300)}" for example in cause.examples[:_EXAMPLES])
        yield f"{cause.kind}: {cause.message}" + (f" Next: {cause.next_step}" if cause.next_step else "")

    def _leading_finding(self) -> Finding:
        """A run puts its cause first. A proof may put first what the cause brought about."""
        from searchproof.core.kinds import Role, kinds  # which imports this module

        causes = {name for name, kind in kinds().items() if kind.role is Role.CAUSE}
        news = [finding for finding in self.findings if not finding.data.get("known")]
        shown = (finding for finding in news if finding.kind in causes or "condition" in finding.data)
        return self.findings[0] if self.reports else next(shown, self.findings[0])

    def remarks(self) -> Iterator[str]:
        """Yields a line for each gate that did not pass, for each finding, and for each of its examples."""
        yield from (f"{gate.verdict}: {gate.message}" for gate in self.gates if gate.verdict != Verdict.PASS)
        for finding in self.findings:
            yield f"{finding.kind}: {finding.message}"
            yield from (f"  {example}" for example in finding.examples)

    def __str__(self) -> str:
        title = f"{self.proof} on {self.target}: {self.verdict}. {self.headline}"
        return "\n".join([title, *(f"  {line}" for line in self.remarks()), *map(str, self.reports)])

    def __repr__(self) -> str:
        return f"<Report {self.proof} on {self.target}: {self.verdict}>"

    def _repr_html_(self) -> str:
        # Notebooks look for this method on the object, so it has to reach up to the renderer.
        from searchproof.render.html.page import notebook_html

        return notebook_html(self)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, carrying a report of what had finished by then."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


class Unfinished(InputError):
    """Bad input that stopped a part of a run, carrying a report of the whole."""

    def __init__(self, error: InputError, report: Report) -> None:
        super().__init__(error.problem, error.remedy)
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args
