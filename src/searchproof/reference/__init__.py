"""The embedded verse and vector engines, and their server."""
