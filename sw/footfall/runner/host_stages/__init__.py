"""The stages of a run that no chip has."""
