"""The `fundus` command, and what the trainers' commands share."""
