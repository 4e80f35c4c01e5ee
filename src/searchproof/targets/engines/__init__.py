"""Search engines that users already run: one file for each, built on the parts in `base`."""
