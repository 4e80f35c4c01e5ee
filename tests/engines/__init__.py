"""The conformance suite: every adapter against its real server, or against a fake of it."""
