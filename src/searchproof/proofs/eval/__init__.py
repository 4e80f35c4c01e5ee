"""How relevant are the results, by judgments, clicks, a grader or known answers? And how much did they change?

`judged` scores runs by their ids, `estimated` does so by clicks or a grader, and `passages` scores them by their text.
All use `measures`. `runs` then compares them, chooses among them and gates them. `drift` compares two targets with no
judgments.
"""
