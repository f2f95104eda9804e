"""How many processes can work at once."""


def usable_cores() -> int:
    """The cores that this process may use, within any container's quota."""
    from loky import cpu_count

    return int(cpu_count())
