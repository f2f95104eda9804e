"""Words to frames: the stages of the front end, in order."""

from collections.abc import Sequence

from footfall.compiler.plan.front_end import FrontEndPlan
from footfall.gateware.front_end.accumulator import Accumulator
from footfall.gateware.front_end.evt2 import Evt2Decoder
from footfall.gateware.front_end.filters import Filters
from footfall.gateware.front_end.frame_buffer import BufferedAccumulator
from footfall.gateware.front_end.hot_pixels import HotPixelMask
from footfall.gateware.front_end.mapping import Mapping
from footfall.gateware.front_end.ping_pong import PingPongAccumulator
from footfall.gateware.front_end.windower import Windower
from footfall.gateware.lib.streams import Stage


def front_end_stages(plan: FrontEndPlan, mask_slots: Sequence[int]) -> dict[str, Stage]:
    """Without `mask_slots` there is no hot-pixel mask."""
    return {
        "decoder": Evt2Decoder(),
        "windower": Windower(deep=plan.deep),
        **({"mask": HotPixelMask(mask_slots, deep=plan.deep)} if mask_slots else {}),
        "mapping": Mapping(plan.front_end, deep=plan.deep),
        "filters": Filters(plan),
        "accumulator": accumulator_for(plan),
    }


def accumulator_for(plan: FrontEndPlan) -> Accumulator:
    return PingPongAccumulator(plan) if plan.counts_in_spram else BufferedAccumulator(plan)
