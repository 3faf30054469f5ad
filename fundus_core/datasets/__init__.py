"""Data sets: where their files lie, and how they are split."""
