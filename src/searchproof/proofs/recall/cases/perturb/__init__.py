"""How people mistype and misremember. Each function here depends on its text and its dice alone."""

# Raised whenever a seed would give other queries than before. Baselines replay their own, so they outlive it.
GENERATOR_VERSION = 1
