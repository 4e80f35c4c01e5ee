"""A scoreboard for searchproof itself: planted faults, harmless changes and outages, against one config."""
