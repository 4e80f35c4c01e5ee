"""How relevant are the results, by existing judgments? And how much did they change?

`collect` asks live targets. `judged` scores runs with `measures`, and `drift` compares two targets with no judgments.
"""
