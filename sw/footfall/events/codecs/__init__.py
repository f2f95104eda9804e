"""Sensors' words and compressed payloads, to and from events."""

from footfall.system.kernels import follow_imports

follow_imports(__name__)
