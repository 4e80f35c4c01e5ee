"""Scores runs by grades that are estimates: from a click log, from a grader, or from both.

`command` gathers the runs, `gaps` says which hits the grader gets, and `graders` grades them. `readings` puts all the
grades on one scale, `scoring` scores each run under every plausible reading, and `findings` says what was learnt.
"""
