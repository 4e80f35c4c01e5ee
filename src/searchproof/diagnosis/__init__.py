"""Why cases failed: what the failing ones share."""
