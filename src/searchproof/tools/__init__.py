"""Commands that prove nothing: `init`, `query` and `demo`."""
