"""A timing-driven placer for the ECP5, which runs between nextpnr's packer and its router.

nextpnr's own placers spread multipliers and block RAMs apart from the logic that they serve, which
costs a design that uses most of them half its clock.
"""

from footfall.system.kernels import follow_imports

follow_imports(__name__)
