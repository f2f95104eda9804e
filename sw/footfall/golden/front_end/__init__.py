"""From events to frames: a model of each stage, and the chain of them."""
