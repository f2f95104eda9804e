"""What the host makes of a network's output: results, tracks, fusion and accuracy."""
