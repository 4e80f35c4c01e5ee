"""What the target holds, what it is asked, and the right answers."""
