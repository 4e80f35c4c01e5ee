"""How relevant are the results, by existing judgments? And with none, how much did they change?

With judgments, `judged` takes runs from `sources`, through `ranking` and `measures`, to `compare` and `gates`.
With none, `drift` takes two targets' answers from `live`, through `overlap`, to `movers`.
"""
