"""Blind bake-offs: collect, blind, judge, reveal. Each step reads only what the one before it stored."""
