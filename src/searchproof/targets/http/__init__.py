"""The HTTP transport, and the targets that need no knowledge of a particular engine."""
