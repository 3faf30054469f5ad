"""Scores, each written once."""
