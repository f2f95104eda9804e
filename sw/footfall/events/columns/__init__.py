"""Columns of any names, order, types and units, to events."""
