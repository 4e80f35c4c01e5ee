"""`questions` against a planted model on loopback."""

import json
from pathlib import Path

import pytest

import searchproof
from searchproof import InputError
from searchproof.api.execute import run_command
from tests.support.bakeoff import forget_providers
from tests.support.files import write, write_jsonl
from tests.support.passages import DOCS, chunked, figures, finding, lexical
from tests.support.web import refusing_url, web_server

SENTENCE = "Refunds take five working days from the date of purchase."


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    forget_providers(monkeypatch)


def model(reply, prompts):
    def answer(seen):
        prompts.append(prompt := json.loads(seen.json["messages"][-1]["content"]))
        choice = {"message": {"content": json.dumps(reply(prompt["passage"]))}, "finish_reason": "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}

    return web_server(answer)


def questions(url, corpus, **more):
    return run_command(
        "questions", {"output": "q.jsonl", "corpus": corpus, "model": "openai:m", "base_url": url} | more
    )


def test_only_sound_questions_are_kept():
    replies = [
        {"question": "When is my money back?", "answer": SENTENCE.replace(" ", "\n").lower()},
        {"question": "So when is my money back", "answer": SENTENCE},
        {"question": "How slow are you?", "answer": "Refunds take a week."},
        {"question": "Do refunds take five working days from then?", "answer": SENTENCE},
        {"question": "How many are there?", "answer": "five"},
        {"text": "I would rather not."},
    ]
    corpus = write_jsonl("c.jsonl", [{"id": f"d{n}", "text": f"{n}. {SENTENCE}"} for n in range(len(replies))])
    with model(lambda passage: replies[int(passage[0])], []) as url:
        report = questions(url, corpus)
    assert report.metrics["dropped"] == dict.fromkeys(
        ["unreadable", "not-verbatim", "ambiguous", "copied", "repeated"], 1
    )
    assert json.loads(Path("q.jsonl").read_text()) == {
        "id": "q1",
        "question": "When is my money back?",
        "answers": [SENTENCE],
        "source": "d0",
        "origin": "model-written",
        "model": "openai:m",
    }


def test_questions_are_paid_for_once_and_eval_says_who_wrote_them():
    def reply(passage):
        sentence = passage.partition(".")[0]
        return {"question": " ".join(sentence.split()[::-3]), "answer": sentence}

    for name, text in DOCS.items():
        write(f"docs/{name}", text)
    prompts, examples = [], write("asked.txt", "wheres my refund\n")
    with model(reply, prompts) as url:
        first = questions(url, "docs", sample=5, examples=examples, input_price=2)
        more = questions(url, "docs", sample=8, examples=examples)
    assert (first.metrics["usage"].money, more.metrics["usage"].calls, more.metrics["kept"]) == (0.001, 3, 8)
    assert all(prompt["examples"] == ["wheres my refund"] and len(prompt["passage"]) <= 1200 for prompt in prompts)

    report = searchproof.evaluate(questions="q.jsonl", target=lexical(chunked(400, 120)))
    assert figures(report)["Coverage@5"] == 1 and finding(report, "model-written").data == {"questions": 8}


def test_nothing_is_written_over_a_persons_questions_or_in_an_outage():
    corpus = write_jsonl("c.jsonl", [{"text": SENTENCE}])
    with refusing_url() as url:
        assert questions(url, corpus).verdict == "inconclusive" and not Path("q.jsonl").exists()
        write_jsonl("q.jsonl", [{"question": "Mine?", "answers": [SENTENCE]}])
        with pytest.raises(InputError, match="would be replaced"):
            questions(url, corpus)


def numbered(passage):
    return {"question": "when a{0} b{0} c{0}?".format(passage.split()[0]), "answer": passage}


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: [*lines, '{"question": "Mine?", "answers": ["five"]}'],
        lambda lines: lines[:-1],
        lambda lines: [line.replace("when", "how soon") for line in lines],
    ],
    ids=["added", "deleted", "reworded"],
)
def test_a_file_that_a_person_has_edited_is_refused_before_the_model_is_paid(edit):
    corpus, prompts = write_jsonl("c.jsonl", [{"text": f"{n} {SENTENCE}"} for n in range(5)]), []
    with model(numbered, prompts) as url:
        questions(url, corpus, sample=3)
        write("q.jsonl", edited := "\n".join(edit(Path("q.jsonl").read_text().splitlines())) + "\n")
        with pytest.raises(InputError, match="has been edited"):
            questions(url, corpus)
    assert (Path("q.jsonl").read_text(), len(prompts)) == (edited, 3)


def test_an_unfinished_run_may_add_questions_and_takes_none_away():
    def run(name, answered):
        def answer(seen):
            passage = json.loads(seen.json["messages"][-1]["content"])["passage"]
            reply = {"choices": [{"message": {"content": json.dumps(numbered(passage))}, "finish_reason": "stop"}]}
            return reply if int(passage.split()[0]) < answered else (400, {"error": {"message": "out of credit"}})

        with web_server(answer) as url:
            return questions(url, corpus, model=name).verdict, len(Path("q.jsonl").read_text().splitlines())

    corpus = write_jsonl("c.jsonl", [{"text": f"{n} {SENTENCE}"} for n in range(8)])
    assert [run("openai:a", answered) for answered in (5, 7)] == [("inconclusive", 5), ("inconclusive", 7)]
    assert [run("openai:a", 8), run("openai:b", 4)] == [("pass", 8), ("inconclusive", 8)]
