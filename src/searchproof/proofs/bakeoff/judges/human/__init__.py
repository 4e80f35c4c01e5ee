"""The judges `human` and `human:NAME`, with which a person grades the lists on a local page."""
