"""The calls that concern a chip: verify, fit, build, and work with a board."""
