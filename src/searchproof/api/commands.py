"""Every command: its settings, the function that carries it out, and its name in Python."""

from dataclasses import dataclass

from searchproof.config import bakeoff, contract, eval, general, init, knee, recall, rules, serve
from searchproof.config.common import Settings


@dataclass(frozen=True)
class Command:
    settings: type[Settings]
    function: str  # imported only when it runs
    python_name: str | None = None
    proof: bool = False  # whether `run` may list it
    runs_commands: bool = False  # whether its function also takes a way to run other commands
    need: str | None = None  # the function that says how many queries it would send


_RECALL_NEED, _CONTRACT_NEED = "proofs.recall.budget:need", "proofs.contract.commands.budget:need"

COMMANDS = {
    "demo": Command(general.DemoSettings, "tools.demo.command:demo", runs_commands=True),
    "init": Command(init.InitSettings, "tools.init.command:init", runs_commands=True),
    "query": Command(general.QuerySettings, "tools.query:query"),
    "why": Command(general.WhySettings, "tools.why:why"),
    "questions": Command(general.QuestionsSettings, "tools.questions.command:questions"),
    "run": Command(general.RunSettings, "api.run:run", "run"),
    "record": Command(general.RecordAllSettings, "api.record:record", "record"),
    "report": Command(general.ReportSettings, "api.report:report_again"),
    "trend": Command(general.TrendSettings, "tools.trend.command:trend"),
    "recall.roundtrip": Command(
        recall.RoundtripSettings, "proofs.recall.commands:roundtrip", "recall_roundtrip", proof=True, need=_RECALL_NEED
    ),
    "recall.casual": Command(
        recall.CasualSettings, "proofs.recall.commands:casual", "recall_casual", proof=True, need=_RECALL_NEED
    ),
    "recall.chaos": Command(
        recall.ChaosSettings, "proofs.recall.commands:chaos", "recall_chaos", proof=True, need=_RECALL_NEED
    ),
    "recall.capabilities": Command(
        recall.CapabilitiesSettings,
        "proofs.recall.capabilities.command:capabilities",
        "recall_capabilities",
        proof=True,
        need="proofs.recall.capabilities.budget:need",
    ),
    "rules": Command(
        rules.RulesSettings, "proofs.rules.command:rules", "rules", proof=True, need="proofs.rules.budget:need"
    ),
    "contract.record": Command(
        contract.RecordSettings, "proofs.contract.commands.record:record", "contract_record", need=_CONTRACT_NEED
    ),
    "contract.check": Command(
        contract.CheckSettings,
        "proofs.contract.commands.check:check",
        "contract_check",
        proof=True,
        need=_CONTRACT_NEED,
    ),
    "contract.review": Command(contract.ReviewSettings, "proofs.contract.commands.review:review"),
    "contract.accept": Command(contract.AcceptSettings, "proofs.contract.commands.accept:accept"),
    "contract.canary": Command(contract.CanarySettings, "proofs.contract.commands.canary:canary"),
    "contract.openapi": Command(contract.OpenapiSettings, "proofs.contract.commands.openapi:openapi"),
    "contract.lock": Command(contract.LockSettings, "proofs.contract.commands.lock:lock"),
    "contract.verify-lock": Command(
        contract.VerifyLockSettings, "proofs.contract.commands.lock:verify_lock", proof=True
    ),
    "bakeoff.collect": Command(
        bakeoff.CollectSettings, "proofs.bakeoff.collect.command:collect", "bakeoff_collect", proof=True
    ),
    "bakeoff.blind": Command(bakeoff.BlindSettings, "proofs.bakeoff.blind.command:blind", "bakeoff_blind", proof=True),
    "bakeoff.judge": Command(bakeoff.JudgeSettings, "proofs.bakeoff.judges.command:judge", "bakeoff_judge", proof=True),
    "bakeoff.reveal": Command(
        bakeoff.RevealSettings, "proofs.bakeoff.reveal.command:reveal", "bakeoff_reveal", proof=True
    ),
    "knee": Command(knee.KneeSettings, "proofs.knee.command:knee", "knee", proof=True),
    "truth": Command(knee.TruthSettings, "proofs.knee.truth:truth"),
    "eval": Command(
        eval.EvalSettings, "proofs.eval.command:evaluate", "evaluate", proof=True, need="proofs.eval.command:need"
    ),
    "serve": Command(serve.ServeSettings, "reference.server:serve"),
}

SETTINGS = {name: command.settings for name, command in COMMANDS.items()}

GROUPS = {
    "recall": "Can people find each thing, the way they really type?",
    "contract": "Does every build, deploy and port still answer the same?",
    "bakeoff": "Which configuration is better, judged blind, and at what cost?",
}
