"""The one evaluator behind both `evaluate` commands and `fundus score`."""
