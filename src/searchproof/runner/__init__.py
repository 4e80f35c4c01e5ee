"""Sends cases to a target and records the answers. Concurrency, time-outs, retries and resuming live here."""
