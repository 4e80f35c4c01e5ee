from pathlib import Path

import pytest

from searchproof import InputError
from searchproof.runner.log import read_records, record_log

PATH = Path("records.jsonl")


def interrupted_run(records, inputs="same"):
    with pytest.raises(KeyboardInterrupt), record_log(PATH, int, inputs=inputs) as log:
        for record in records:
            log.append(record)
        raise KeyboardInterrupt


def test_an_interrupted_run_leaves_the_last_finished_one_alone():
    with record_log(PATH, int) as log:
        log.append(1)
    interrupted_run([2])
    assert list(read_records(PATH, int)) == [1]


def test_resuming_keeps_the_accepted_records_and_drops_a_torn_one():
    interrupted_run([1, -2, 3])
    with Path("records.partial.jsonl").open("a") as stream:
        stream.write("4")
    with record_log(PATH, int, inputs="same", resume=lambda record: record > 0) as log:
        assert list(log.kept()) == [1, 3]
        log.append(5)
    assert list(read_records(PATH, int)) == [1, 3, 5]


def test_a_run_with_other_inputs_is_not_resumed_and_not_lost():
    interrupted_run([1])
    with pytest.raises(InputError, match="cannot be resumed"), record_log(PATH, int, inputs="other", resume=bool):
        pass
    assert Path("records.partial.jsonl").read_text() == "1\n"
