"""What is unusual for a place: active cuboids of events, against those of its normal traffic."""
