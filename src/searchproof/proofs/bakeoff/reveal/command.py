"""`bakeoff reveal` opens the key once the scores are in, and freezes the scores."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from searchproof.config.bakeoff import JudgeSettings, RevealSettings
from searchproof.config.judges import kind_of
from searchproof.core.errors import InputError
from searchproof.core.provenance import timestamp
from searchproof.core.report import Report
from searchproof.core.wording import count, listed
from searchproof.files.writing import write_json
from searchproof.proofs.bakeoff.blind.lists import uncut_pack
from searchproof.proofs.bakeoff.judges import marks_for
from searchproof.proofs.bakeoff.judges.session import JudgingSession
from searchproof.proofs.bakeoff.judges.tally import JudgingTally, tally
from searchproof.proofs.bakeoff.reveal.findings import findings
from searchproof.proofs.bakeoff.reveal.report import report
from searchproof.proofs.bakeoff.reveal.standings import Contender, Contest
from searchproof.proofs.bakeoff.store.folder import SHUFFLE_AGAIN, Folder
from searchproof.proofs.bakeoff.store.private import PrivateFiles
from searchproof.proofs.bakeoff.store.protocol import protocol_warnings
from searchproof.proofs.bakeoff.store.records import Frozen, JudgeScores, Manifest, Pack, Shuffle, results_digest


def reveal(settings: RevealSettings) -> Report:
    folder = Folder(settings.dir)
    folder.shuffle()  # raises for a mistyped --dir, before the lock would create that folder
    with folder.locked():
        manifest, shuffle, frozen = folder.manifest(), folder.shuffle(), folder.frozen()
        if frozen and frozen.shuffle != shuffle.id:
            raise InputError(f"{folder.path / 'revealed.json'} is from another shuffle.", "Move it out of the folder.")
        packs = folder.packs(shuffle)
        stored = {} if frozen else folder.all_scores(shuffle)
        judges = frozen.judges if frozen else list(stored.values())
        tallied = tally(manifest.queries, packs, judges)
        if not frozen:
            _check_complete(tallied, stored, settings)
        contenders = _open_key(PrivateFiles(settings.dir), manifest, shuffle, packs)
        if not frozen:
            uncut = [scores for judge in judges if (scores := _uncut_scores(judge, manifest, contenders, settings))]
            frozen = Frozen(shuffle=shuffle.id, date=timestamp(), judges=judges, uncut=uncut)
            write_json(folder.path / "revealed.json", frozen)
    contest = Contest(manifest.queries, contenders, frozen, tallied, settings.seed)
    revealed_before = len(list(folder.path.glob("earlier/*/revealed.json")))
    return report(contest, manifest, findings(contest, revealed_before) + protocol_warnings(settings, manifest))


def _check_complete(tallied: JudgingTally, stored: Mapping[Path, JudgeScores], settings: RevealSettings) -> None:
    if not stored or not tallied.scores:
        raise InputError(
            f"scores are missing: no query in {settings.dir} has all its lists scored.",
            "Score them first: searchproof bakeoff judge --judge J",
        )
    if not settings.partial and tallied.missing:
        owing = [
            f"\n{scores.judge} has {len(tallied.owed[scores.judge]):,} to go ({path})."
            for path, scores in stored.items()
            if scores.judge in tallied.owed
        ]
        raise InputError(
            f"scores are missing for {count(len(tallied.missing), 'query')}: {listed(tallied.missing, 10)}."
            + "".join(owing),
            "Finish judging, or remove the file of a judge who will not finish, or give --partial.",
        )


def _open_key(
    private: PrivateFiles, manifest: Manifest, shuffle: Shuffle, packs: Mapping[str, Pack]
) -> dict[str, Contender]:
    key, contenders = private.key(shuffle), {}
    for label, name in sorted(key.packs.items(), key=lambda pair: pair[1]):  # so that an error gives no order away
        dump = private.dump(name)
        if dump is None or dump.protocol != manifest.protocol or results_digest(dump) != key.dumps.get(label):
            raise InputError(
                f"{private.dump_path(name)} {'has changed since the shuffle' if dump else 'does not exist'}.",
                f"Put back the dump that was judged; {private.replaced} has the replaced ones.\n{SHUFFLE_AGAIN}",
            )
        uncut = uncut_pack(
            dump,
            manifest.k,
            shuffle.snippet_chars,
            whole_passages=shuffle.whole_passages,
            context_chars=shuffle.context_chars,
        )
        contenders[name] = Contender(label, dump, judged=packs[label], uncut=uncut)
    return contenders


def _uncut_scores(
    judge: JudgeScores, manifest: Manifest, contenders: Mapping[str, Contender], settings: RevealSettings
) -> JudgeScores | None:
    """Returns the judge's scores with each cut list scored again at full length, or None if it cannot run again."""
    if not kind_of(judge.judge).automatic:
        return None
    # A list that was not cut is left empty here, so the judge skips it and its first score stands.
    longer = {}
    for contender in contenders.values():
        lists = zip(contender.uncut, contender.judged, strict=True)
        longer[contender.label] = [uncut if len(uncut) > len(judged) else [] for uncut, judged in lists]
    if not any(map(any, longer.values())):
        return judge
    with suppress(InputError):  # its file or its function has gone
        grading = structs.asdict(judge.grading) if judge.grading else {}
        judge_settings = JudgeSettings(dir=settings.dir, root=settings.root, **grading)
        marks = marks_for(JudgingSession(judge.judge, judge.shuffle, manifest, longer, judge_settings))
        if not marks.failures:
            scores = {query: row | marks.scores.get(query, {}) for query, row in judge.scores.items()}
            return structs.replace(judge, scores=scores)
    return None
