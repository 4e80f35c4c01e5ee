"""Worker processes, here or on other machines, and how work is shared among them."""
