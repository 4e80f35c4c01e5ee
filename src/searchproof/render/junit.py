"""A report as JUnit XML: a suite for each proof, and a test case for each gate."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from searchproof.core.gates import worst
from searchproof.core.report import Gate, Report, Verdict
from searchproof.render.format import headline, literal, more, title

# Inconclusive is an error, since most CI systems show a skipped test as green.
_ELEMENTS = {Verdict.FAIL: "failure", Verdict.INCONCLUSIVE: "error"}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_FINDINGS, _EXAMPLES = 10, 5


def junit_xml(report: Report) -> str:
    root = Element("testsuites", name="searchproof")
    root.extend(list(_suites(report, "searchproof", excused=False)))
    for element in (root, *root):
        element.attrib |= {name: str(sum(1 for _ in element.iter(tag))) for name, tag in _COUNTS.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suites(report: Report, parent: str, *, excused: bool) -> Iterator[Element]:
    """Yields a suite for the report and for each of its parts.

    A part is `excused` if the report that holds it passed all the same, as the demo does when it catches a broken
    engine. Its failures are written as skipped.
    """
    if gates := _gates(report):
        suite = Element("testsuite", name=literal(title(report)), time="0")
        suite.extend([_case(gate, report, f"{parent}.{report.proof}", excused) for gate in gates])
        yield suite
    for part in report.reports:
        # Groups may hold the same proofs, and a CI system tells cases apart by class and name alone.
        group = f"{parent}.{part.target}" if part.reports else parent
        yield from _suites(part, group, excused=excused or report.verdict is Verdict.PASS)


def _gates(report: Report) -> list[Gate]:
    """Returns the report's gates. If they and its parts would hide its verdict, that is added as one more gate."""
    verdicts = [gate.verdict for gate in report.gates] + [part.verdict for part in report.reports]
    if verdicts and worst([*verdicts, report.verdict]) is worst(verdicts):
        return report.gates
    return [*report.gates, Gate("verdict", report.verdict, headline(report))]


def _case(gate: Gate, report: Report, classname: str, excused: bool) -> Element:
    case = Element("testcase", classname=literal(classname), name=literal(gate.name), time="0")
    message = literal(gate.message)
    if gate.verdict is Verdict.PASS:
        SubElement(case, "system-out").text = message
    elif excused:
        SubElement(case, "skipped", message=f"{gate.verdict}, as expected: {message}")
    else:
        outcome = SubElement(case, _ELEMENTS[gate.verdict], type=gate.verdict.value, message=message)
        outcome.text = "\n".join(map(literal, _evidence(report)))
    return case


def _evidence(report: Report) -> Iterator[str]:
    yield f"{title(report)}: {report.verdict}. {headline(report)}"
    for finding in report.findings[:_FINDINGS]:
        yield f"{finding.kind}: {finding.message}"
        yield from [f"  Next: {finding.next_step}"] if finding.next_step else []
        yield from (f"  - {example}" for example in finding.examples[:_EXAMPLES])
    if len(report.findings) > _FINDINGS:
        yield f"and {more(len(report.findings) - _FINDINGS, 'finding')}"
