"""What stands on a stage: people, things, places and light, and the scenes made of them."""
