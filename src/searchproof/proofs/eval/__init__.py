"""How relevant are the results, by existing judgments? And with none, how much did they change?"""
