"""What stands between the core and the pins: the shell, sensor ports and AXI."""
