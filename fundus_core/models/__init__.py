"""Model folders, and running what they hold."""
