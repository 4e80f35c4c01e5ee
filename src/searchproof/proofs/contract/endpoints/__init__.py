"""Sends a suite's cases to a function, a port, a deploy or a target."""
