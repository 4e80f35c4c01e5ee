"""Why cases missed: causes, hints in the answers, and the slices that fail most."""
