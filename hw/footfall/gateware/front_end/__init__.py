"""From EVT2 words to frames: the twins of the stages in `golden.front_end`."""
