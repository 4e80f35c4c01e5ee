"""Compares answers with their golden records, and reports the changes."""
