"""Measures the real binary through its HTTP API and its workers. scripts/bench is the way in."""
