"""One reader for each kind of file. Each gives a `Source`, and is imported only when needed."""

from footfall.system.kernels import follow_imports

follow_imports(__name__)
