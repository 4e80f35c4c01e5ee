"""The exit statuses that are no verdict's."""

BAD_INPUT, BUG, INTERRUPTED = 2, 4, 130
