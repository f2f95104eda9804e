"""The integer graph as ONNX again: plain for run times, and QONNX for FINN."""
