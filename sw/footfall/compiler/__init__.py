"""QONNX to the integer graph, the graph to its exports, and the engine's plan."""
