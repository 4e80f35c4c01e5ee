"""The golden files, and the changes that wait for review."""
