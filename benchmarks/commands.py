"""What each command costs, through the command line and through Python, on a small and a large generated project.

    python benchmarks/commands.py [--size small|large] [--seed N] [WORD ...]

With words, only the steps whose names hold one are run. Each is a fresh process, and the engine's time is taken out.
The yardstick is a fresh Python that parses the step's input files once, and keeps nothing. Left out are `serve` and
`contract canary`, which do not end, and the steps that wait for a person. Needs Linux or macOS.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import measuring
import sample_project
import sample_site
from sample_project import Size

SIZES = {"small": Size(rows=1000, queries=50, days=30), "large": Size(rows=50_000, queries=2000, days=365)}
CORPUS, LOG = "corpus.jsonl", "log.csv"
YARDSTICK = """
import csv, json, sys
for name in sys.argv[1:]:
    with open(name, encoding="utf-8") as lines:
        parse = json.loads if name.endswith(".jsonl") else str.split
        for _ in csv.reader(lines) if name.endswith(".csv") else map(parse, lines):
            pass
"""


class Step(NamedTuple):
    """`{url}` and the fields of `Size` are filled in. A step may need what an earlier one wrote."""

    name: str
    arguments: str
    inputs: tuple[str, ...] = ()
    call: str | None = None  # the same in Python, where there is a function for it


class Cost(NamedTuple):
    status: int
    queries: int  # that the function answered
    cpu_s: float  # without the engine's
    peak_mb: float


STEPS = [
    Step("--help", "--help"),
    Step(
        "init", "init '{url}/search?q={{query}}&k={{k}}' --corpus ../corpus.jsonl --queries ../log.csv", (CORPUS, LOG)
    ),
    Step("query", "query the", (CORPUS,)),
    Step("why", "why 'nothing of the kind' --expect p7", (CORPUS,)),
    Step("questions", "questions written.jsonl --model openai:mock --base-url {url} --sample {queries}", (CORPUS,)),
    Step("trend", "trend history.jsonl", ("history.jsonl",)),
    Step("recall roundtrip", "recall roundtrip", (CORPUS,), "recall_roundtrip()"),
    Step("recall casual", "recall casual", (CORPUS,), "recall_casual()"),
    Step("recall chaos", "recall chaos", (CORPUS,), "recall_chaos()"),
    Step("recall capabilities", "recall capabilities", (CORPUS,), "recall_capabilities()"),
    Step("rules", "rules", (CORPUS, LOG), "rules()"),
    Step("record", "record", (CORPUS, LOG), "record()"),
    Step("run", "run", (CORPUS, LOG), "run()"),
    Step("report", "report .searchproof/run --markdown run.md", (CORPUS,)),
    Step("run --against", "run --against boosted", (CORPUS, LOG), "run(against='boosted')"),
    Step("contract record", "contract record --dir second", (CORPUS, LOG), "contract_record(dir='second')"),
    Step("contract check", "contract check --dir second", (CORPUS, LOG), "contract_check(dir='second')"),
    Step("contract check, changed", "contract check --dir second --target boosted", (CORPUS, LOG)),
    Step("contract review", "contract review --dir second", (LOG,)),
    Step("contract accept", "contract accept --dir second", (LOG,)),
    Step("contract lock", "contract lock --dir second --release v1", (LOG,)),
    Step("contract verify-lock", "contract verify-lock --dir second", (LOG,)),
    Step(
        "eval, two run files",
        "eval qrels.txt new.txt --baseline old.txt",
        ("qrels.txt", "new.txt", "old.txt"),
        "evaluate('qrels.txt', 'new.txt', baseline='old.txt')",
    ),
    Step("eval, a target", "eval qrels.txt", (CORPUS, LOG, "qrels.txt"), "evaluate('qrels.txt')"),
    Step("eval, drift", "eval --against boosted", (CORPUS, LOG), "evaluate(against='boosted')"),
    Step(
        "eval, clicks",
        "eval clicks.csv --target boosted --against site",
        (CORPUS, "clicks.csv"),
        "evaluate('clicks.csv', target='boosted', against='site')",
    ),
    Step(
        "eval, a sweep",
        "eval qrels.txt --sweep boost=1,2,4,8",
        (CORPUS, LOG, "qrels.txt"),
        "evaluate('qrels.txt', sweep='boost=1,2,4,8')",
    ),
    Step(
        "eval, questions",
        "eval --questions questions.jsonl",
        (CORPUS, "questions.jsonl"),
        "evaluate(questions='questions.jsonl')",
    ),
    Step("bakeoff collect", "bakeoff collect", (CORPUS, LOG), "bakeoff_collect()"),
    Step("bakeoff blind", "bakeoff blind", (CORPUS, LOG), "bakeoff_blind()"),
    Step(
        "bakeoff judge",
        "bakeoff judge --judge qrels:qrels.txt",
        ("qrels.txt",),
        "bakeoff_judge(judge='qrels:qrels.txt')",
    ),
    Step("bakeoff reveal", "bakeoff reveal", ("qrels.txt",), "bakeoff_reveal()"),
    Step(
        "knee, a log",
        "knee --queries log.csv --qps 500 --stage-seconds 2 --sample 200",
        (LOG,),
        "knee(queries='log.csv', qps=500, stage_seconds=2, sample=200)",
    ),
    Step("truth", "truth truth.ivecs --items {rows} --dim 128 --sample {queries}"),
]


def own_cost(command: list[str], folder: Path) -> Cost:
    path = os.pathsep.join(filter(None, [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path}
    ended = measuring.run(command, check=False, cwd=folder, env=environment, stderr=subprocess.STDOUT)
    if ended.status not in (0, 1, 3) or b"Traceback" in ended.output:  # any verdict is work done
        raise RuntimeError(f"ended with status {ended.status}: {ended.output.decode()[-400:]}")
    engine = sample_site.take_engine_seconds(folder)
    return Cost(ended.status, len(engine), ended.cpu_s - sum(engine), ended.peak_bytes / 1e6)


def measure(step: Step, size: Size, url: str, for_cli: Path, for_python: Path) -> str:
    arguments = shlex.split(step.arguments.format(url=url, **size._asdict()))
    yardstick = own_cost([sys.executable, "-c", YARDSTICK, *step.inputs], for_cli).cpu_s
    cli = own_cost([*measuring.SEARCHPROOF, *arguments], for_cli / "init" if step.name == "init" else for_cli)
    line = f"{cli.status:>6}{cli.queries or '':>8}{yardstick:>11.2f}"
    line += f"{cli.cpu_s:>8.2f}{cli.cpu_s / yardstick:>7.0f}{cli.peak_mb:>6.0f}"
    if step.call:
        python = own_cost([sys.executable, "-c", f"import searchproof; searchproof.{step.call}"], for_python)
        line += f"{python.cpu_s:>9.2f}{python.peak_mb:>6.0f}"
    return line


def main(sizes: list[str], words: list[str], seed: int) -> int:
    failures = 0
    print(f"{'':46}{'yardstick':>11}{'command line':>21}{'Python':>15}")
    print(
        f"{'size':6}{'step':26}{'status':>6}{'queries':>8}{'CPU-s':>11}{'CPU-s':>8}{'times':>7}{'MB':>6}{'CPU-s':>9}{'MB':>6}"
    )
    for name in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            for_cli, for_python = Path(scratch, "cli"), Path(scratch, "python")
            for_cli.mkdir()
            with ProcessPoolExecutor(1) as other:  # this process stays small, since a child's peak starts from it
                other.submit(sample_project.write, for_cli, SIZES[name], seed).result()
            shutil.copytree(for_cli, for_python)
            with sample_project.served(for_cli) as url:
                for step in STEPS:
                    if not words or any(word in step.name for word in words):
                        try:
                            line = measure(step, SIZES[name], url, for_cli, for_python)
                        except RuntimeError as error:
                            line, failures = f" {error}", failures + 1
                        print(f"{name:6}{step.name:26}{line}", flush=True)
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--size", choices=SIZES)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    sys.exit(bool(main([given.size] if given.size else list(SIZES), given.words, given.seed)))
