"""Settings in, `Report` out: what the command line and Python users both call."""
