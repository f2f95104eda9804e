"""The numba model of each stage: the specification, and the fast host path."""

from footfall.system.kernels import follow_imports

follow_imports(__name__)
