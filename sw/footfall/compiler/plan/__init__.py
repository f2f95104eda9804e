"""How a network is laid out on a chip: the array, its schedule, its tables and what they cost."""
