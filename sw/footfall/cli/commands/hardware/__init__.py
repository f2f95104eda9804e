"""Commands that concern a chip or a board."""
