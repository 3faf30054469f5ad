"""Measurements that the docs report. `results/` holds what they measured."""
