"""Sources that can be read only once: pipes, sockets, cameras and iterables."""
