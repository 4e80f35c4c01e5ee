"""The exit statuses that do not come from a verdict."""

BAD_INPUT, BUG, INTERRUPTED = 2, 4, 130
