"""How the simulator's inner loops are compiled."""

import numpy as np
from numba import njit

from footfall.system.kernels import follow_imports

follow_imports("footfall.scenes")
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

f32 = np.float32
