"""The tracker and the line counter: boxes in, tracks and running totals out."""
