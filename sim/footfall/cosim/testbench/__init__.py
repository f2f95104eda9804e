"""The cocotb test bench, and cocotb models of what hangs on a design's pins."""
