"""Commands that make a model, or hand one to other tools."""
