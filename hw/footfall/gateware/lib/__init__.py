"""Building blocks that know nothing of events or networks."""
