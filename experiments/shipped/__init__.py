"""How the shipped models are made and scored."""
