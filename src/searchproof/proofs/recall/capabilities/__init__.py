"""What can this engine do?

A minimal pair is a query that finds its row, and the same query with one change. `pairs` makes them from the corpus,
`measure` asks them, `limits` finds how much of a text or a query counts, and `gates` compares with a baseline.
"""
