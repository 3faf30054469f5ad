"""What is measured in an eye. Nothing else does any measuring."""
