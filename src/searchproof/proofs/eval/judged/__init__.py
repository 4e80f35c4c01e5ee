"""Runs scored against judgments, and compared with each other."""
