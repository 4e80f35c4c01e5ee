"""Can people find each thing, the way they really type?

`commands` makes a plan from `cases`, and `harness` carries it out: `collect` asks the target, `scoring` ranks each
answer, `baseline` compares with an earlier run, `explain` looks for causes, and `report` gives the verdict.
"""
