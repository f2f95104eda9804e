"""How the engine runs a graph: its stages, their folding onto the array, and their schedule."""
