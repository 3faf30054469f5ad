"""OMSA-FENet in Paddle."""
