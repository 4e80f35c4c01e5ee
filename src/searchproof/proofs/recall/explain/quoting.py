"""Describes a case in words: what was typed, what was wanted, and what came back."""

from collections.abc import Sequence

from searchproof.core.rng import evenly
from searchproof.core.wording import clip, quoted
from searchproof.diagnosis.slices import Numbers
from searchproof.proofs.recall.scoring import UNKNOWN, Results

EXAMPLES = 3
_LONGEST = 600  # a verse is quoted whole, and a book is not


def location(results: Results, n: int) -> str:
    """Returns where the wanted row lies, using the section's own name: `Ang 1401, id 7K2Q`."""
    case = results.cases[n]
    section = case.section or results.index.section_of(case.row)
    parts = [section and results.index.sections.cite(section), case.row and f"id {case.row}", case.origin]
    return ", ".join(part for part in parts if part)


def wanted_text(results: Results, n: int) -> str:
    case = results.cases[n]
    return results.index.text_of(case.row) or case.text or ""


def hit_label(results: Results, hit: str, most: int = 120) -> str:
    index = results.index
    section, text = index.section_of(hit), index.text_of(hit) or results.hit_texts.get(hit)
    cited = f" ({index.sections.cite(section)})" if section else ""
    return f"{clip(hit, most)}{cited}" + (f" {quoted(text, most)}" if text else "")


def rank_label(rank: int) -> str:
    return {UNKNOWN: "no whole answer", 0: "not found"}.get(rank, f"rank {rank}")


def example(results: Results, n: int, remark: str = "") -> str:
    query, wanted, top = results.cases[n].query, wanted_text(results, n), results.top_hits[n]
    lines = [f"{location(results, n)}: {rank_label(results.ranks[n])}{remark}", f"typed\t{quoted(query, _LONGEST)}"]
    if wanted and wanted != query:
        lines.append(f"wanted\t{quoted(wanted, _LONGEST)}")
    if top:
        lines.append(f"got\t{hit_label(results, top[0])}")
    return "\n".join(lines)


def examples(results: Results, numbers: Sequence[int] | Numbers) -> list[str]:
    return [example(results, n) for n in evenly(numbers, EXAMPLES)]
