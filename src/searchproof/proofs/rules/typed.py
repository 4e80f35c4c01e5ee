"""`query-error`: what people type gets an answer."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from searchproof.analysis.typed_queries import as_people_type
from searchproof.core.search import Query
from searchproof.core.wording import listed, one_line
from searchproof.core.words import symbols_in, terms
from searchproof.proofs.rules.asking import RuleClient
from searchproof.proofs.rules.tally import RuleTally, Seen, Violation
from searchproof.runner.session import confirm


def check_typed_queries(client: RuleClient, answered: Sequence[Query], tally: RuleTally) -> None:
    """An error counts if it repeats, and the query without the oddity is answered just before it each time."""
    base = next((query for query in answered if terms(query.text)), None)
    if base is None:
        return
    words = terms(base.text)
    plain = structs.replace(base, text=f"{words[0]} {words[-1]}")
    typed = [(what, structs.replace(base, text=text)) for what, text in as_people_type(words[0], words[-1])]
    errors: dict[str, str] = {}

    def otherwise(suspects: list[tuple[str, Query]]) -> Iterator[tuple[tuple[str, Query], bool]]:
        for suspect in suspects:
            neighbour, answer = client.ask("typed", [plain, suspect[1]], may_refuse=True)
            if answer.failure and neighbour.whole:
                errors[suspect[0]] = answer.failure.message
            else:
                yield suspect, True

    answers = list(client.ask("typed", [query for _, query in typed], may_refuse=True))
    tally.checked += len(typed)
    suspects = [suspect for suspect, answer in zip(typed, answers, strict=True) if answer.failure]
    failing = [suspect for suspect, held in list(confirm(suspects, otherwise)) if not held]
    for what, query in failing:
        tally.add(Violation(query, None, f"a query with {what} fails ({one_line(errors[what], 120)})"))
    if failing:
        characters = list(dict.fromkeys(symbol for _, query in failing for symbol in symbols_in(query.text)))
        sentence = f"Searches fail with an error if they have {listed((what for what, _ in failing), 8)}."
        tally.seen = Seen("typed", sentence, {"typed": [what for what, _ in failing], "characters": characters})
