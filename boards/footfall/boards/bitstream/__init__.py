"""From a board and a design to a bitstream: the top level, the flows and the placer."""
