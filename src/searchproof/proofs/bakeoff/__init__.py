"""Which configuration is better, judged blind, and at what cost?

The steps are `collect`, `blind`, `judges` and `reveal`. Each reads only what the earlier steps left in `store`.
"""
