"""From a photograph to a network's input, and back."""
