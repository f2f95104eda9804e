"""Keypoints, outlines and distances from a network, and what follows from them over time."""
