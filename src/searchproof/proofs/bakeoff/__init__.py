"""Which configuration is better, judged blind, and at what cost?

The steps are `collect`, `blind`, `judge` and `reveal`, and each reads only what the one before it stored. `records`
has the shapes of what is stored, `folder` what a judge may read, and `sealed` what a judge may not.
"""
