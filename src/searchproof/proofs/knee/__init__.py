"""What is the highest load at which search is both fast and right?

`subject` gets a target ready, with a `workload` whose right answers come from the `oracle`. `rig` holds each rate
that `ramp` chooses, `stage` measures it, `blame` says what limited it, and `findings` looks for the cause.
"""
