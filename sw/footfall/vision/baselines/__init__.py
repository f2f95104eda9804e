"""Clustering detectors, to compare the networks with."""
