"""Measures how often Portbot is right. Run it with scripts/accuracy."""
