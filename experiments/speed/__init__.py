"""Benchmarks. Run them on an idle machine, and compare only figures from one run."""
