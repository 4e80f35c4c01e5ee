"""What `eval` scores when its settings could mean two things: flags choose, and a config that clashes is refused."""

import pytest

from searchproof import InputError
from searchproof.api.execute import prepare
from tests.support.files import write

QRELS, QUESTIONS, RUNS = 'qrels = "qrels.txt"\n', 'questions = "questions.jsonl"\n', 'runs = ["run.txt"]\n'
TARGET, AGAINST = 'target = "embedded"\n', 'against = "embedded"\n'


def settings(config, **flags):
    write("searchproof.toml", config)
    return prepare("eval", flags)


def test_a_flag_chooses_between_judgments_and_questions():
    assert settings(f"[eval]\n{QRELS}", questions="questions.jsonl").scores_passages
    assert settings(f"[eval]\n{QUESTIONS}", qrels="qrels.txt").scores_runs


@pytest.mark.parametrize(
    ("config", "keys"),
    [
        (f"{QRELS}[eval]\n{QUESTIONS}", "eval.questions .*: qrels"),
        (f"{QUESTIONS}[eval]\n{QRELS}", ": questions .* eval.qrels"),
        (f"[eval]\n{QRELS}{QUESTIONS}", "eval.questions .* eval.qrels"),
        (f"{AGAINST}[eval]\n{QRELS}{RUNS}", ": against .* eval.runs"),
    ],
)
def test_keys_that_clash_are_both_named(config, keys):
    with pytest.raises(InputError, match=keys):
        settings(config)


@pytest.mark.parametrize(
    ("config", "flags", "is_asked"),
    [
        (f"{TARGET}[eval]\n{QRELS}", {}, True),
        (f"{TARGET}[eval]\n{QRELS}{RUNS}", {}, False),
        (f"[eval]\n{QRELS}{RUNS}{TARGET}", {}, True),
        (f"[eval]\n{QRELS}{RUNS}", {"target": "embedded"}, True),
        (f"[eval]\n{QRELS}{TARGET}{AGAINST}", {"runs": ["run.txt"]}, False),
    ],
)
def test_beside_run_files_only_a_target_that_was_named_for_them_is_asked(config, flags, is_asked):
    assert settings(config, **flags).asks_target is is_asked
