"""`footfall count`: named lines and zones, their database, and a source that may come and go."""
