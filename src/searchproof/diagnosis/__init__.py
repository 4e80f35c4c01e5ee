"""Why cases failed. It knows kinds of finding, and no proof.

A proof describes its failing cases (`cases`), and `diagnose` enters them in a ledger (`accounts`). `sampling` picks
those to try, and `investigation` makes the experiments, each of which takes the cases that it shows a cause for.
`statement` then writes a run's findings. What failing cases merely share is in `slices`, `row_traits` and `movers`.
"""
