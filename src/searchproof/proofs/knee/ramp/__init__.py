"""The stages of load, and what limited each."""
