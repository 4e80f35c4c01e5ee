"""A small site whose hits have a known worth, and the clicks that it would get."""

import random

QUERIES = [f"thing {n}" for n in range(60)]


def worth(doc):
    return 0.6 if doc.startswith("good") else 0.05


def production(query, k=10):
    """Three good hits among seven bad ones."""
    number = query.split()[-1]
    docs = [f"{'good' if n < 3 else 'bad'}-{number}-{n}" for n in range(10)]
    return random.Random(query).sample(docs, 10)[:k]


def best_first(query, k=10):
    return sorted(production(query), key=worth, reverse=True)[:k]


def worst_first(query, k=10):
    return sorted(production(query), key=worth)[:k]


def with_new(kind):
    """Three hits that production never showed come first."""

    def search(query, k=10):
        return [*(f"{kind}-{query.split()[-1]}-new{n}" for n in range(3)), *production(query)][:k]

    return search


def with_text(search):
    return lambda query, k: [{"id": doc, "text": f"about {doc}", "price": 5} for doc in search(query, k)]


def click_rows(search=production, searches=200, power=1.0, attracts=worth):
    chance = random.Random(1)
    return [
        {"query": query, "doc_id": doc, "position": rank, "impressions": searches}
        | {"clicks": sum(chance.random() < attracts(doc) / rank**power for _ in range(searches))}
        for query in QUERIES
        for rank, doc in enumerate(search(query), 1)
    ]
