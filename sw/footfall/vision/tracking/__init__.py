"""From each window's boxes to tracks, and from tracks to counts."""

from footfall.system.kernels import follow_imports

follow_imports(__name__)
