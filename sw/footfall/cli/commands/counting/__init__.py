"""Commands that count people, and read the counts back."""
