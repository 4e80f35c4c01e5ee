SCORES = {"a": 2.5, "b": 1.0, "c": 1.0}


def search(q, k):
    if not q:
        raise ValueError("the query is empty")
    return {"results": [{"id": name, "score": score, "text": q} for name, score in SCORES.items()][:k]}


def changed(q, k):
    return {"results": search(q, k)["results"][::-1]}


def top(query, k):
    return list(SCORES.items())[:k]
