"""What the rest asks of the computer: the cache, cores, whole-file output and progress."""
