"""From a stage of actors to a picture of log brightness."""
