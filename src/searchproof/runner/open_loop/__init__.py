"""The open loop: requests fall due on a schedule whatever the target does, and are timed from then."""
