"""The training loop, with its losses, its optimiser and its validation."""
