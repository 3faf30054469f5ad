"""The one training run that both frameworks share."""
