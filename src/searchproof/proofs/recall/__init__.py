"""Can people find each thing, the way they really type?

`roundtrip`, `casual` and `chaos` each make a `Plan` of cases. `harness` takes it from there: `probe` asks the target
and leaves one record for each case, `results` scores the records, and `report` explains them.
"""
