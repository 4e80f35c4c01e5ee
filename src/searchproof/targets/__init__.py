"""Targets: what turns a query into an `Answer`. Transports, and one file for each kind of engine."""
