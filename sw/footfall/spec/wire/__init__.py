"""What crosses the chip's boundary: words in, packets out, and the host link's blocks."""
