"""What training learns from: labelled frames, kept on disk and drawn in batches."""
