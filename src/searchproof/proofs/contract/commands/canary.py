"""`contract canary`: replays a deploy, keeps a history, and calls a webhook when its state changes."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct, structs

from searchproof.config.contract import CanarySettings
from searchproof.config.environment import expand
from searchproof.core import secrets
from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Table
from searchproof.core.provenance import timestamp
from searchproof.core.report import Finding, Interrupted, Report, Verdict
from searchproof.core.secrets import hide
from searchproof.diagnosis.diagnose import diagnosed
from searchproof.files.ownership import claim_file
from searchproof.files.stored import parse_stored
from searchproof.files.text import read_lines
from searchproof.files.writing import append_line
from searchproof.proofs.contract.commands.check import check
from searchproof.proofs.contract.store.canonical import canonical
from searchproof.proofs.contract.suites.suite import chosen_suites
from searchproof.runner.closed_loop import send_all
from searchproof.runner.collect import Stop
from searchproof.runner.progress import notice
from searchproof.runner.sessions import command_sessions
from searchproof.targets.http.client import HttpClient, HttpOptions
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.options import Limits

HISTORY_FORMAT = 1
_ROUNDS_SHOWN = 10

CanaryState = Literal["ok", "drift", "outage"]
_STATES: dict[Verdict, CanaryState] = {Verdict.PASS: "ok", Verdict.FAIL: "drift", Verdict.INCONCLUSIVE: "outage"}


class Round(Struct, frozen=True):
    """A line of `history.jsonl`."""

    format: int
    time: str
    target: str
    state: CanaryState
    announced: CanaryState  # the last state that reached the webhook, so that a failed call is made again
    headline: str
    changed: int
    errors: int


def canary(settings: CanarySettings) -> Report:
    if not (settings.endpoint in ("base", "target") or all(suite.short for suite in chosen_suites(settings))):
        raise InputError("the canary has no deploy to watch.", "Name one with --base URL.")
    if settings.webhook:
        _webhook_client(settings.webhook)  # a mistyped URL is refused now, and not during an outage
    due = time.monotonic()
    report = _round(settings)
    with Stop() as stop:
        while settings.every:
            due = max(due + settings.every, time.monotonic())
            time.sleep(max(0.0, due - time.monotonic()))
            report = _round(settings)
    if stop.outage:
        raise stop.outage
    if stop.interrupted:  # Ctrl-C is the normal end of a schedule, so the last round's verdict stands
        raise Interrupted(report)
    return report


def _round(settings: CanarySettings) -> Report:
    path = settings.history or settings.out / "history.jsonl"
    all_rounds = _history(path)
    claim_file(path, recognised=True)
    with command_sessions():
        report = diagnosed(check(settings, for_review=False)).without_evidence()
    history = [past for past in all_rounds if past.target == report.target]
    state, now = _STATES[report.verdict], timestamp()
    announced: CanaryState = history[-1].announced if history else "ok"
    webhook_findings = (
        _announce(settings.webhook, report, announced, now) if settings.webhook and state != announced else []
    )
    history.append(
        Round(
            format=HISTORY_FORMAT,
            time=now,
            target=report.target,
            state=state,
            announced=announced if webhook_findings else state,
            headline=report.headline,
            changed=report.metrics["changed"],
            errors=report.metrics["errors"],
        )
    )
    append_line(path, canonical(hide(history[-1])))
    if settings.every:
        notice(
            " ".join([f"{now} {state}: {report.headline}", *(finding.message for finding in webhook_findings)]),
            always=True,
        )
    rows: list[list[Cell]] = [[past.time, past.state, past.headline] for past in history[-_ROUNDS_SHOWN:]]
    return structs.replace(
        report,
        proof="contract.canary",
        headline=f"{state}: {report.headline}",
        metrics=report.metrics | {"state": state, "previous": history[-2].state if len(history) > 1 else None},
        findings=report.findings + webhook_findings,
        tables=[*report.tables, Table("History", ["time", "state", "result"], rows, left_out=len(history) - len(rows))],
    )


def _history(path: Path) -> list[Round]:
    lines = filter(str.strip, read_lines(path)) if path.exists() else ()
    return [parse_stored(line, Round, path=path, what="canary history", newest=HISTORY_FORMAT) for line in lines]


def _webhook_client(webhook: str) -> HttpClient:
    client = HttpClient(HttpOptions(url=expand(webhook)))
    secrets.remember(client.url)  # whoever has a webhook's URL can post to it
    if len(path := urlsplit(client.url).path) > 16:
        secrets.remember(path)
    return client


def _announce(webhook: str, report: Report, announced: CanaryState, now: str) -> list[Finding]:
    """Posts the change of state. A webhook that cannot be reached is a finding, and leaves the verdict alone."""
    state = _STATES[report.verdict]
    body: dict[str, Any] = {
        "format": HISTORY_FORMAT,
        # Chat tools show this field.
        "text": f"Contract canary on {report.target}: {state}, was {announced}. {report.headline}",
        "state": state,
        "previous": announced,
        "verdict": report.verdict,
        "target": report.target,
        "time": now,
        "metrics": report.metrics,
        "findings": [finding.message for finding in report.findings[:5]],
    }
    with _webhook_client(webhook) as client:

        async def post(request: Request) -> Response:
            if not (response := await client.send(request)).ok:
                raise response.error()
            return response

        call: Callable[[Request], Any] = post
        [(_, sent)] = send_all(call, [body], lambda payload: json_request("POST", client.url, hide(payload)), Limits())
    if sent.failure is None:
        return []
    message = f"the call to the webhook failed, and is made again next round: {sent.failure.message}"
    return [Finding("webhook", message, data={"failure": sent.failure.kind})]
