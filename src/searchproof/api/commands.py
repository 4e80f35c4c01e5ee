"""Every command: its settings, the function that carries it out, and its name in Python."""

from dataclasses import dataclass

from searchproof.config import bakeoff, contract, eval, general, init, knee, recall, serve
from searchproof.config.common import Settings


@dataclass(frozen=True)
class Command:
    settings: type[Settings]
    function: str  # imported only when it runs
    python_name: str | None = None
    proof: bool = False  # whether `run` may list it


COMMANDS = {
    "demo": Command(general.DemoSettings, "api.demo.command:demo"),
    "init": Command(init.InitSettings, "proofs.init.command:init"),
    "query": Command(general.QuerySettings, "proofs.query:query"),
    "run": Command(general.RunSettings, "api.run:run", "run"),
    "report": Command(general.ReportSettings, "api.report:report_again"),
    "recall.roundtrip": Command(
        recall.RoundtripSettings, "proofs.recall.roundtrip:roundtrip", "recall_roundtrip", proof=True
    ),
    "recall.casual": Command(recall.CasualSettings, "proofs.recall.casual:casual", "recall_casual", proof=True),
    "recall.chaos": Command(recall.ChaosSettings, "proofs.recall.chaos:chaos", "recall_chaos", proof=True),
    "contract.record": Command(contract.RecordSettings, "proofs.contract.record:record", "contract_record"),
    "contract.check": Command(contract.CheckSettings, "proofs.contract.check:check", "contract_check", proof=True),
    "contract.review": Command(contract.ReviewSettings, "proofs.contract.review:review"),
    "contract.accept": Command(contract.AcceptSettings, "proofs.contract.accept:accept"),
    "contract.canary": Command(contract.CanarySettings, "proofs.contract.canary:canary"),
    "contract.openapi": Command(contract.OpenapiSettings, "proofs.contract.openapi:openapi"),
    "contract.lock": Command(contract.LockSettings, "proofs.contract.lock:lock"),
    "contract.verify-lock": Command(contract.VerifyLockSettings, "proofs.contract.lock:verify_lock", proof=True),
    "bakeoff.collect": Command(
        bakeoff.CollectSettings, "proofs.bakeoff.collect:collect", "bakeoff_collect", proof=True
    ),
    "bakeoff.blind": Command(bakeoff.BlindSettings, "proofs.bakeoff.blind:blind", "bakeoff_blind", proof=True),
    "bakeoff.judge": Command(bakeoff.JudgeSettings, "proofs.bakeoff.judge:judge", "bakeoff_judge", proof=True),
    "bakeoff.reveal": Command(bakeoff.RevealSettings, "proofs.bakeoff.reveal:reveal", "bakeoff_reveal", proof=True),
    "knee": Command(knee.KneeSettings, "proofs.knee.command:knee", "knee", proof=True),
    "truth": Command(knee.TruthSettings, "proofs.knee.truth:truth"),
    "eval": Command(eval.EvalSettings, "proofs.eval.command:evaluate", "evaluate", proof=True),
    "serve": Command(serve.ServeSettings, "reference.server:serve"),
}

SETTINGS = {name: command.settings for name, command in COMMANDS.items()}

GROUPS = {
    "recall": "Can people find each thing, the way they really type?",
    "contract": "Does every build, deploy and port still answer the same?",
    "bakeoff": "Which configuration is better, judged blind, and at what cost?",
}
