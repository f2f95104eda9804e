"""A run for people to look at: pictures, videos, plots and the HTML page."""
