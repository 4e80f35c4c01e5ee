"""Judgments and runs, in TREC's columns or in any table."""
