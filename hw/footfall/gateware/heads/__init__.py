"""From a network's last integers to boxes or a decision."""
