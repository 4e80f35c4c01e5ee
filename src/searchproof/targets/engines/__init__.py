"""Search engines that users already run: one file for each, on the shared parts in `engine` and `rest`."""
