"""Simulated workers, and the made-up test suite whose results they report."""
