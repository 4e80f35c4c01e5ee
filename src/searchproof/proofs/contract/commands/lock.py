"""`contract lock` and `verify-lock` prove that a vendored contract is the one that was released."""

import hashlib
import re
from itertools import product
from pathlib import Path

from msgspec import Struct

from searchproof.config.contract import LockSettings, VerifyLockSettings
from searchproof.core.errors import InputError
from searchproof.core.provenance import git
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.wording import count, listed
from searchproof.files.ownership import may_replace, not_ours
from searchproof.files.stored import read_stored
from searchproof.files.text import sha256
from searchproof.files.writing import write_json
from searchproof.proofs.contract.store.commit import writing
from searchproof.proofs.contract.store.golden import META, read_finished_meta

LOCK = "vendor.lock.json"
LOCK_FORMAT = 1
_VERSION = re.compile(rb'"searchproof": "[^"]*"')


class Lock(Struct, frozen=True):
    format: int
    release: str | None
    files: dict[str, str]  # path within the contract's folder, to SHA-256


def lock(settings: LockSettings) -> Report:
    with writing(settings.root, settings.dir):
        read_finished_meta(settings.dir)
        release = settings.release or git(settings.dir, "describe", "--tags", "--always")
        files = _hashes(settings.dir)
        if not may_replace(settings.dir / LOCK, r'(?s)"format":.*"release":|\A<<<<<<<'):
            raise not_ours(settings.dir / LOCK, "Move it out of the contract's folder.")
        write_json(settings.dir / LOCK, Lock(LOCK_FORMAT, release, files))
    return Report(
        proof="contract.lock",
        target=str(settings.dir),
        verdict=Verdict.PASS,
        headline=f"{count(len(files), 'file')} locked in {settings.dir / LOCK}{_release_clause(release)}",
        metrics={"files": len(files), "release": release},
    )


def verify_lock(settings: VerifyLockSettings) -> Report:
    folder = settings.dir
    if not (folder / LOCK).exists():
        raise InputError(f"{folder} has no {LOCK}.", "Copy it with the contract, or make it: searchproof contract lock")
    locked = read_stored(folder / LOCK, Lock, what="lock", newest=LOCK_FORMAT)
    found = _hashes(folder)
    if not locked.files:
        raise InputError(f"{folder / LOCK} lists no files, so it proves nothing.", "Make it again.")
    changed = [name for name, digest in locked.files.items() if found.get(name, digest) != digest]
    if META in changed and _differs_only_in_its_version(folder / META, locked.files[META]):
        changed.remove(META)
    missing, extra = sorted(locked.files.keys() - found.keys()), sorted(found.keys() - locked.files.keys())
    faults = {
        "changed": (changed, "changed since the lock was made"),
        "missing": (missing, f"in the lock, but missing from {folder}"),
        "extra": (extra, "extra, and not in the lock"),
    }
    findings = [
        Finding(kind, f"{count(len(names), 'file')} {what}: {listed(names, 200)}.", names, data={"files": len(names)})
        for kind, (names, what) in faults.items()
        if names
    ]
    if converted := [name for name in changed if _hash_with_lf(folder / name) == locked.files[name]]:
        remedy = f'Keep git from converting them: put "* -text" in {folder / ".gitattributes"}.'
        message = f"only the line endings differ in {listed(converted)}. {remedy}"
        findings.append(Finding("line-endings", message, data={"files": len(converted), "names": converted[:20]}))
    verdict = Verdict.FAIL if findings else Verdict.PASS
    tally = f"{len(changed):,} changed, {len(missing):,} missing, {len(extra):,} extra"
    return Report(
        proof="contract.verify-lock",
        target=str(folder),
        verdict=verdict,
        headline=f"{count(len(locked.files), 'file')} locked{_release_clause(locked.release)}",
        gates=[Gate("locked", verdict, tally, len(changed + missing + extra), 0, tuple(faults))],
        metrics={"files": len(locked.files), "changed": len(changed), "missing": len(missing), "extra": len(extra)},
        findings=findings,
    )


def _hashes(folder: Path) -> dict[str, str]:
    """Returns the hash of every file at any depth, except the lock and hidden files such as `.gitignore`."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: sha256(folder / name) for name in names if name != LOCK and "/." not in f"/{name}"}


def _differs_only_in_its_version(meta: Path, locked_hash: str) -> bool:
    """Another searchproof that records the same answers afresh writes its own version, and nothing else that is new.

    The lock has only the hash, and versions are few, so each is tried in its place.
    """
    text, versions = meta.read_bytes(), product(range(10), range(40), range(20))
    as_then = (_VERSION.sub(b'"searchproof": "%d.%d.%d"' % version, text, 1) for version in versions)
    return any(hashlib.sha256(candidate).hexdigest() == locked_hash for candidate in as_then)


def _hash_with_lf(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        for line in stream:
            digest.update(line.replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def _release_clause(release: str | None) -> str:
    return f", of release {release}" if release else ", of no named release"
