"""Where `record` keeps what each proof compares with, if the proof has no key of its own for that."""

RECORDED_ROWS = "rows.json"  # the snapshot of the corpus
RECORDED_FILES = {
    "recall.roundtrip": "roundtrip.json",
    "recall.casual": "casual.json",
    "recall.chaos": "chaos.json",
    "recall.capabilities": "capabilities.json",
    "eval": "eval.jsonl",
}
