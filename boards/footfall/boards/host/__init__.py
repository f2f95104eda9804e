"""The host's side of a board: loading a bitstream, the serial link and a run over it."""
