"""From each window's boxes to tracks, and from tracks to counts."""
