"""`bakeoff collect` gathers each contender's answers, under one frozen protocol."""

from collections.abc import Sequence
from contextlib import ExitStack
from math import fsum

from searchproof.analysis.titles import Titles
from searchproof.config.bakeoff import CollectSettings
from searchproof.config.common import TargetName
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.evidence import Cell, Column, Table
from searchproof.core.gates import conclude, error_finding
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.secrets import keep_visible, public_url
from searchproof.core.wording import count, listed, money
from searchproof.files.writing import write_json
from searchproof.proofs.bakeoff.collect.answers import ContenderAnswers
from searchproof.proofs.bakeoff.collect.budget import Budget
from searchproof.proofs.bakeoff.collect.contenders import contenders_by_name
from searchproof.proofs.bakeoff.store.folder import Folder
from searchproof.proofs.bakeoff.store.private import PrivateFiles
from searchproof.proofs.bakeoff.store.protocol import protocol_changes, read_topics
from searchproof.proofs.bakeoff.store.records import Manifest
from searchproof.proofs.bakeoff.titles import with_query_texts
from searchproof.runner.collect import Stop
from searchproof.runner.progress import notice
from searchproof.targets.opening import open_target
from searchproof.targets.protocols import Target
from searchproof.targets.spec import target_spec


def collect(settings: CollectSettings) -> Report:
    folder, private, budget = Folder(settings.dir), PrivateFiles(settings.dir), Budget(settings.max_cost)
    specs = {name: target_spec(target, settings) for name, target in _chosen(settings).items()}
    with folder.locked(), ExitStack() as stack:
        manifest = _protocol(settings, folder)
        titles = Titles(settings.corpus_source())
        collections = [
            ContenderAnswers(name, spec, manifest, private, settings.text_field, titles) for name, spec in specs.items()
        ]
        if not settings.fresh:
            for collection in collections:
                collection.resume()
        # A dump that is being judged must stay as it is, failures and all.
        judging = bool(folder.score_files())
        due = [
            collection for collection in collections if not collection.dumped or (collection.pending() and not judging)
        ]
        # All are opened first, so that a missing key is found before any money goes.
        targets = [stack.enter_context(open_target(collection.spec)) for collection in due]
        expected = _announce(due, targets, manifest.k, settings.max_cost)
        folder.keep_out_of_git()
        keep_visible(topic.expected for topic in manifest.queries if topic.expected)
        with Stop() as stop:
            for collection, target in zip(due, targets, strict=True):
                collection.gather(target, budget)
                if budget.refusal:
                    raise budget.refusal
                collection.finish(priced=target.options.cost_per_query is not None)
                _freeze(folder, manifest, collections)
        _freeze(folder, manifest, collections)
    if stop.outage:
        raise stop.outage
    return stop.conclude(_report(collections, budget, expected, settings))


def _chosen(settings: CollectSettings) -> dict[str, TargetName]:
    contenders = contenders_by_name(settings.contenders or [(name, name) for name in dict.fromkeys(settings.names)])
    if not contenders:
        raise InputError("no contenders are named.", 'Put contenders = ["one", "other"] under [bakeoff].')
    names = [public_url(name) for name in settings.names]
    for name in names:
        if name not in contenders:
            raise InputError(f'"{name}" is not among the contenders.', did_you_mean(name, contenders))
    return {name: contenders[name] for name in names} or contenders


def _protocol(settings: CollectSettings, folder: Folder) -> Manifest:
    frozen = folder.frozen_manifest()
    if settings.queries:
        topics = read_topics(settings.queries, settings.expected, settings.query_columns)
    elif frozen:
        topics = frozen.queries
    else:
        raise InputError("no queries were given.", "Name them with --queries FILE, or as queries under [bakeoff].")
    manifest = Manifest(k=settings.k, queries=topics)
    if frozen and not settings.fresh and (differences := protocol_changes(frozen, manifest)):
        raise InputError(
            f"this is another protocol than {folder.path / 'manifest.json'} froze: {listed(differences, 3)}.",
            "Undo the change, or give another --dir, or collect every contender again with --fresh.",
        )
    return manifest


def _freeze(folder: Folder, manifest: Manifest, collections: Sequence[ContenderAnswers]) -> None:
    """Writes the manifest once there is an answer. Until then, the user may still change the protocol."""
    answered = any(result.failure is None for collection in collections for result in collection.results.values())
    if answered and folder.frozen_manifest() != manifest:
        write_json(folder.path / "manifest.json", manifest)


def _announce(due: Sequence[ContenderAnswers], targets: Sequence[Target], k: int, max_cost: float | None) -> float:
    """Prints what this run is expected to cost, and returns that amount."""
    expected, lines = 0.0, []
    for collection, target in zip(due, targets, strict=True):
        queries, price = len(collection.pending()), target.price(k)
        expected += queries * (price or 0)
        cost = ", no cost_per_query set" if price is None else f" at {money(price)} = {money(queries * price)}"
        lines.append(f"  {collection.name}: {count(queries, 'query')}{cost}")
    limit = "" if max_cost is None else f" (--max-cost is {money(max_cost)})"
    notice("\n".join([f"Expected cost: {money(expected)}{limit}", *lines]), always=bool(expected or limit))
    return expected


def _report(
    collections: Sequence[ContenderAnswers], budget: Budget, expected: float, settings: CollectSettings
) -> Report:
    errors = {
        collection.name: sum(bool(result.trouble) for result in collection.results.values())
        for collection in collections
    }
    costs = {
        collection.name: round(fsum(result.money for result in collection.results.values()), 9)
        for collection in collections
    }
    queries, done = len(collections[0].manifest.queries), sum(collection.dumped for collection in collections)
    rows: list[list[Cell]] = [
        [collection.name, collection.dumped, len(collection.results), collection.sent, errors[collection.name], cost]
        for collection, cost in zip(collections, costs.values(), strict=True)
    ]
    findings = [finding for collection in collections for finding in _findings(collection, settings.fresh)]
    if budget.stopped:
        limit = money(settings.max_cost or 0)
        message = f"Stopped at --max-cost {limit}. What was paid for is kept."
        findings.insert(0, Finding("max-cost", message, data={"max_cost": settings.max_cost}))
    if done == len(collections):
        message = "Once every contender is collected, run: searchproof bakeoff blind"
        findings.append(Finding("next", message, data={"command": "bakeoff blind"}))
    verdict = conclude([], erred=sum(errors.values()), cases=queries * len(collections))
    return Report(
        proof="bakeoff.collect",
        target=", ".join(errors),
        verdict=verdict if done == len(collections) else Verdict.INCONCLUSIVE,
        headline=f"{done} of {count(len(collections), 'contender')} collected on {count(queries, 'query')}; "
        f"this run cost {money(budget.spent)}",
        metrics={
            "queries": queries,
            "expected_cost": round(expected, 9),
            "cost": round(abs(budget.spent), 9),
            "errors": sum(errors.values()),
            "contenders": {
                collection.name: {
                    "collected": collection.dumped,
                    "errors": errors[collection.name],
                    "cost": costs[collection.name],
                }
                for collection in collections
            },
        },
        findings=with_query_texts(findings, collections[0].manifest),
        tables=[
            Table(
                "Contenders", ["contender", "collected", "queries", "sent now", "errors", Column("cost", "money")], rows
            )
        ],
    )


def _findings(collection: ContenderAnswers, fresh: bool) -> list[Finding]:
    name, results = collection.name, list(collection.results.values())
    whose = {"contender": name}
    findings = []
    if not collection.dumped:
        unsent = [topic.id for topic in collection.manifest.queries if topic.id not in collection.results]
        why = f"{count(len(unsent), 'query was', 'queries were')} not sent" if unsent else "it answered nothing"
        again = "Run again without --fresh" if fresh else "Run again"
        message = f"{name} has no new dump: {why}. {again} to resume."
        examples = [collection.stopped_by.message] if collection.stopped_by else []
        findings.append(
            Finding("unfinished", message, unsent, examples, whose | {"unsent": len(unsent), "fresh": fresh})
        )
    elif not collection.sent:
        message = f"{name} was collected before, and not asked again; --fresh asks again."
        findings.append(Finding("kept", message, data=whose))
    if troubles := [(result.id, result.trouble) for result in results if result.trouble]:
        error = error_finding(troubles)
        advice = "Running again retries those that cost nothing, until judging begins."
        findings.append(
            Finding("error", f"{name}: {error.message} {advice}", error.ids, error.examples, whose | error.data)
        )
    if hidden := collection.hidden_ids:
        message = (
            f"{name}: for {count(len(hidden), 'query')}, a hit's id holds a secret. "
            "It is stored with that part hidden, so judgments by id cannot match it."
        )
        findings.append(Finding("hidden-ids", message, hidden, data=whose | {"queries": len(hidden)}))
    if altered := [result for result in results if result.meta.get("altered")]:
        message = f"{name} ran another query in place of {count(len(altered), 'query')}."
        examples = [f'"{result.query}" became "{result.meta["altered"]}"' for result in altered[:3]]
        ids = [result.id for result in altered]
        findings.append(Finding("altered", message, ids, examples, whose | {"queries": len(altered)}))
    return findings
