"""iniVation's AEDAT, whose three versions share little but the name."""
