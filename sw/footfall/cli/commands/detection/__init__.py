"""Commands that run a model on recordings."""
