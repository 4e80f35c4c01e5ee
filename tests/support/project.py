"""A small project in which every proof can be pointed at one target, named "subject"."""

from searchproof.api.execute import execute, prepare
from tests.support.files import write, write_jsonl

LINES = {
    f"r{number}": f"thou {colour} {creature} hath {deed} over the {place}"
    for number, (colour, creature, deed, place) in enumerate(
        zip(
            ["crimson", "golden", "silver", "azure", "violet", "amber", "ashen", "ivory"],
            ["falcon", "badger", "heron", "stallion", "otter", "raven", "leopard", "sparrow"],
            ["wandered", "leapt", "whispered", "galloped", "tumbled", "circled", "prowled", "fluttered"],
            ["mountain", "meadow", "river", "desert", "harbour", "orchard", "forest", "garden"],
            strict=True,
        )
    )
}

# Each proof that asks a target something, with the settings that keep it brief.
PROOFS = {
    "query": {"text": "crimson falcon"},
    "recall.roundtrip": {"min_pass_at_1": 0.9},
    "recall.casual": {"profile": "english", "min_pass_at_3": 0.9},
    "recall.chaos": {"sample": 8, "min_pass_at_3": 0.5},
    "contract.check": {},
    "bakeoff.collect": {},
    "knee": {"qps": 20, "stage_seconds": 0.5, "max_p99_ms": 5000},
    "eval": {"qrels": "qrels.txt", "queries": "queries.csv", "min": "RR=0.9"},
    "rules": {},
}


def sound(query, k):
    """The rows that share most words with the query."""
    typed = set(query.lower().split())
    scored = sorted(((len(typed & set(text.split())), row) for row, text in LINES.items()), key=lambda pair: -pair[0])
    return [{"id": row, "score": score, "text": LINES[row]} for score, row in scored[:k]]


def lay_out(subject, others=""):
    """Write the project, with `subject` as the keys of that target, and record its contract from a sound engine."""
    write_jsonl("lines.jsonl", [{"id": row, "text": text} for row, text in LINES.items()])
    write("queries.csv", "id,query,expected\n" + "".join(f"{row},{text},{row}\n" for row, text in LINES.items()))
    write("qrels.txt", "".join(f"{row} 0 {row} 1\n" for row in LINES))
    write(
        "searchproof.toml",
        f"""
target = "subject"
[corpus]
path = "lines.jsonl"
[contract.suites.top]
queries = "queries.csv"
[bakeoff]
queries = "queries.csv"
contenders = ["subject", "embedded"]
{others}
[targets.subject]
{subject}
""",
    )
    carry_out("contract.record", target=sound)


def carry_out(proof, **given):
    return execute(proof, prepare(proof, PROOFS.get(proof, {}) | given))


def arguments(proof):
    """The same as a command line."""
    words = proof.split(".")
    for name, value in PROOFS[proof].items():
        words += [value] if name in ("text", "qrels") else [f"--{name.replace('_', '-')}", str(value)]
    return words
