"""Commands that describe, convert and make recordings, frames and packets."""
