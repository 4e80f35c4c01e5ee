"""`bakeoff blind` writes the dumps as anonymous packs, and writes the key to them in a file of its own."""

import os
import secrets
import string
from collections.abc import Mapping
from pathlib import Path

import msgspec

from searchproof.config.bakeoff import BlindSettings
from searchproof.core.errors import InputError
from searchproof.core.jsontext import digest
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.urls import page_key
from searchproof.core.wording import count, listed
from searchproof.files.ownership import may_replace, not_ours
from searchproof.files.writing import disk_errors, write_json
from searchproof.proofs.bakeoff.blind.leaks import VENDORS, check_anonymous, leak_findings
from searchproof.proofs.bakeoff.blind.lists import cut_to_same_length, uncut_pack
from searchproof.proofs.bakeoff.collect.answers import check_protocol
from searchproof.proofs.bakeoff.collect.contenders import contenders_by_name
from searchproof.proofs.bakeoff.judges.rubric import rubric_for
from searchproof.proofs.bakeoff.judges.sheet import is_filled, write_sheet
from searchproof.proofs.bakeoff.store.folder import Folder
from searchproof.proofs.bakeoff.store.private import PrivateFiles
from searchproof.proofs.bakeoff.store.protocol import protocol_warnings
from searchproof.proofs.bakeoff.store.records import Dump, Key, Manifest, Pack, Shuffle, results_digest
from searchproof.proofs.bakeoff.titles import with_query_texts
from searchproof.runner.models.grades import TOP_GRADE

_LABELS = string.ascii_uppercase
_STORED_START, _PACK_START = r'"format": ?\d', r"\A\[\s*\["
_SHUFFLE_FILES = ("scores", "revealed.json", "sheet.csv", "packs", "key.json", "shuffle.json")


def blind(settings: BlindSettings) -> Report:
    folder = Folder(settings.dir)
    folder.manifest()  # raises for a mistyped --dir, before the lock would create that folder
    with folder.locked():
        manifest = folder.manifest()
        _refuse_foreign_files(folder)
        begun = bool(folder.score_files()) or is_filled(folder.sheet) or folder.frozen() is not None
        if begun and not settings.force:
            raise InputError(
                f"judging has begun in {folder.path}, and a new shuffle would void its scores.",
                "Give --force to shuffle again; the scores are then set aside under earlier/.",
            )
        order = _dumps(settings, manifest)
        secrets.SystemRandom().shuffle(order)  # never the seed, from which a judge could work out the key
        dumps = dict(zip(_LABELS, order, strict=False))
        uncut = {
            label: uncut_pack(
                dump,
                manifest.k,
                settings.snippet_length,
                whole_passages=settings.whole_passages,
                context_chars=settings.context_chars,
            )
            for label, dump in dumps.items()
        }
        if settings.context_chars:  # smaller chunks make longer lists, at the same cost
            packs = {label: [hits[: settings.clip] for hits in pack] for label, pack in uncut.items()}
        else:
            packs = cut_to_same_length(uncut, settings.clip)
        names = {*VENDORS, *(dump.contender for dump in order)}
        check_anonymous(msgspec.to_builtins(list(packs.values())), names)
        if begun:
            _set_aside(folder.path)
        _write(folder, manifest, dumps, packs, settings)
    findings = [
        *protocol_warnings(settings, manifest),
        *_hidden_ids(manifest, order),
        *leak_findings(packs, manifest.queries, names),
    ]
    sheet = f"{folder.sheet} asks of each list: {rubric_for(manifest.queries).question} "
    sheet += f"It takes a grade from 0 to {TOP_GRADE}, or a score from 0 to 1."
    message = f"Run bakeoff judge, or send out the packs with the sheet. {sheet}"
    findings.append(Finding("next", message, data={"command": "bakeoff judge", "sheet": str(folder.sheet)}))
    return Report(
        proof="bakeoff.blind",
        target=str(folder.path),
        verdict=Verdict.PASS,
        headline=f"{count(len(packs), 'pack')} of {count(len(manifest.queries), 'query')} "
        f"in {folder.path / 'packs'}; keep key.json and raw/ from the judges",
        metrics={"packs": list(packs), "queries": len(manifest.queries), "sheet": str(folder.sheet)},
        findings=with_query_texts(findings, manifest),
    )


def _dumps(settings: BlindSettings, manifest: Manifest) -> list[Dump]:
    private = PrivateFiles(settings.dir)
    names = list(contenders_by_name(settings.contenders)) or private.collected()
    found = {name: dump for name in names if (dump := private.dump(name))}
    if missing := [name for name in names if name not in found]:
        raise InputError(
            f"{count(len(missing), 'contender has', 'contenders have')} no dump yet: {listed(missing, 26)}.",
            f"Collect first: searchproof bakeoff collect {' '.join(missing)}",
        )
    if not 2 <= len(names) <= len(_LABELS):
        raise InputError(
            f"a bake-off needs from 2 to {len(_LABELS)} contenders, and this one has {len(names)}.",
            "List them as contenders under [bakeoff], and collect each.",
        )
    for name, dump in found.items():
        check_protocol(dump, name, manifest, private)
    return list(found.values())


def _refuse_foreign_files(folder: Folder) -> None:
    """Raises if a file that would be written is the user's own, since `--dir` may hold other files."""
    starts = {folder.path / name: _STORED_START for name in ("key.json", "shuffle.json")}
    if not (folder.path / "key.json").exists() and not (folder.path / "shuffle.json").exists():
        starts |= dict.fromkeys(folder.path.glob("packs/[A-Z].json"), _PACK_START) | {folder.sheet: "query_id"}
    for path, start in starts.items():
        if not may_replace(path, start):
            raise not_ours(path, "Move it away, or give the bake-off a --dir of its own.")


def _set_aside(folder: Path) -> None:
    """Moves the present shuffle and its scores to the next numbered folder under `earlier/`."""
    earlier = folder / "earlier"
    destination = earlier / str(
        1 + max((int(path.name) for path in earlier.glob("*") if path.name.isdigit()), default=0)
    )
    with disk_errors(destination):
        destination.mkdir(parents=True)
        for name in _SHUFFLE_FILES:
            if (folder / name).exists():
                (folder / name).replace(destination / name)


def _write(
    folder: Folder, manifest: Manifest, dumps: Mapping[str, Dump], packs: Mapping[str, Pack], settings: BlindSettings
) -> None:
    """Writes the packs, the key and the sheet. `shuffle.json` is last, so an interrupted shuffle does not count."""
    shuffle = Shuffle(
        id=f"s{secrets.token_hex(5)}",  # a letter first, so that no spreadsheet reads a number in it
        protocol=manifest.protocol,
        snippet_chars=settings.snippet_length,
        whole_passages=settings.whole_passages,
        context_chars=settings.context_chars,
        clip=settings.clip,
        packs={label: digest(pack) for label, pack in packs.items()},
    )
    key = Key(
        shuffle=shuffle.id,
        packs={label: dump.contender for label, dump in dumps.items()},
        dumps={label: results_digest(dump) for label, dump in dumps.items()},
    )
    folder.keep_out_of_git()
    packs_folder = folder.path / "packs"
    with disk_errors(packs_folder):
        for stale in (folder.path / "shuffle.json", *sorted(packs_folder.glob("[A-Z].json"))):
            stale.unlink(missing_ok=True)
        for label, pack in packs.items():
            write_json(packs_folder / f"{label}.json", pack)
        now = int(packs_folder.stat().st_mtime)
        for label in packs:
            os.utime(packs_folder / f"{label}.json", (now, now))
    write_json(folder.path / "key.json", key)
    write_sheet(folder.sheet, manifest.queries, list(packs), shuffle.id)
    write_json(folder.path / "shuffle.json", shuffle)


def _hidden_ids(manifest: Manifest, dumps: list[Dump]) -> list[Finding]:
    """Warns of expected ids that no judge can match, since a pack shows a hit's id only if it has no URL."""
    hidden: dict[str, None] = {}
    for dump in dumps:
        for topic, result in zip(manifest.queries, dump.results, strict=True):
            expected = [hit for hit in result.hits if hit.id == topic.expected]
            if any(page_key(hit.field("url") or hit.id) != page_key(hit.id) for hit in expected):
                hidden[topic.id] = None
    message = (
        f"For {count(len(hidden), 'query')} the expected answer is the id of a hit that packs show by its "
        'URL, so no judge can match it. Expect the URL, or give the targets fields = { url = "id" }.'
    )
    return [Finding("id-not-shown", message, list(hidden), data={"queries": len(hidden)})] if hidden else []
