"""Golden contracts: does every build, deploy and port still answer the same?

The `commands` send the cases of `suites` to `endpoints`. `store` keeps the golden records, and `diff` compares each new
answer with its record.
"""
