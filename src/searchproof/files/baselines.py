"""When a baseline is compared with, and when a run may become one. Every proof with a baseline follows this."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from searchproof.core.errors import InputError
from searchproof.core.gates import worst
from searchproof.core.report import Finding, Report, Verdict


@dataclass(frozen=True)
class BaselinePaths:
    compared: Path | None
    saved: Path | None

    @property
    def are_one(self) -> bool:
        return bool(self.compared and self.saved and self.compared.resolve() == self.saved.resolve())

    def to_compare(self) -> Path | None:
        """Returns the file to read. There is none if this run is to make it for the first time."""
        path = self.compared
        if path is None or path.exists():
            return path
        if self.are_one:
            return None
        raise InputError(
            f"the baseline {path} does not exist.", f"Make it first, with searchproof record or --save-baseline {path}"
        )

    def save_if_sound(self, report: Report, write: Callable[[Path], None], *, unfit: str | None) -> Report:
        """Saves the run if that was asked for. If it is `unfit`, or would hide a loss, the report says so instead."""
        if self.saved is None:
            return report
        if unfit:
            reason, why = "too-few-answers", unfit
        elif report.verdict is not Verdict.PASS and self.are_one and self.saved.exists():
            reason, why = "would-hide-loss", "a retry would then pass. To accept this run, delete the file"
        else:
            write(self.saved)
            return report
        data = {"path": str(self.saved), "reason": reason}
        finding = Finding("baseline-not-saved", f"{self.saved} was not written: {why}.", data=data)
        verdict = worst([report.verdict, Verdict.INCONCLUSIVE])
        return structs.replace(report, verdict=verdict, findings=[*report.findings, finding])


def refuse_another_proofs(path: Path, stored: str, wanted: str) -> None:
    if stored != wanted:
        raise InputError(f"{path} is a baseline of {stored}, not of {wanted}.", "Keep one file for each harness.")
