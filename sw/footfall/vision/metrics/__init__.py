"""Accuracy: which windows are scored, and the figures for them."""

from footfall.vision.metrics.scores import Sample, score_boxes

__all__ = ["Sample", "score_boxes"]
