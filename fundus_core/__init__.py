"""Everything in lmbf-omsa that is no network."""

__version__ = "0.1.0"
