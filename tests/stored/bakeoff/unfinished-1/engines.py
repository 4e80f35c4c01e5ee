def paid(query, k):
    return [{"url": f"https://{query}.example/", "title": query, "snippet": "Right."}, {"url": "https://a.example/"}]


def free(query, k):
    return paid(query, k) if query == "one" else [{"url": "https://a.example/", "title": "A", "snippet": "Wrong."}]
