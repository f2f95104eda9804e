"""Grey frames beside the events: as a channel, or through a detector of their own."""
