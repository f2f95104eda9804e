"""Sensors' words and compressed payloads, to and from events."""
