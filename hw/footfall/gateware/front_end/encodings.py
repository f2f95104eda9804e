"""What an event does to a cell's state, and the values that the state stands for."""

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value

from footfall.events.errors import InputError
from footfall.spec import encodings as spec
from footfall.spec.front_end import ELAPSED_BITS, neuron_ticks, state_bits, stored_parts


class Arrival(NamedTuple):
    """An event's polarity, its ticks since the window opened, and its value on a time surface.

    It makes its cell hot if the count that it meets has a bit of `hot_mask`.
    """

    on: Value
    hot_mask: Value
    elapsed: Value
    surface: Value


class CellLogic:
    """A cell's state has a field for each channel, and is zero when its window opens.

    Counts stop at 254, which has the code of 255. A count of 255 marks a hot cell.
    """

    def __init__(self, encoding: spec.Encoding) -> None:
        if host_only := [part.kind for part in encoding.parts if not part.in_gateware]:
            kinds = ", ".join(kind for kind, part in spec.KINDS.items() if part.in_gateware)
            raise InputError(
                f"The {host_only[0]} encoding runs on the host only: use --backend onnx or golden. "
                f"The gateware has {kinds}."
            )
        self._bits = encoding.bits
        self._frame_channels, parts = encoding.channels, stored_parts(encoding)
        self._channels = [(part, n) for part in parts for n in range(part.channels)]
        counts = [part for part in parts if type(part) in (spec.LogCount, spec.Frequency)]
        self._hot_counter = max(counts, key=lambda part: part.channels)

    def update(self, state: Value, event: Arrival) -> Value:
        """The state after one more event."""
        updated = []
        for (part, channel), field in zip(self._channels, self._fields(state), strict=True):
            hit = event.on == channel if part.polarities else Const(1)
            if isinstance(part, spec.ActiveSurface):
                after = event.surface[8 - part.bits :]
            elif isinstance(part, spec.IntegrateAndFire):
                after = _integrated(field, event.elapsed, *neuron_ticks(part))
            else:
                after = _counted(field, Const(1))
            if part is self._hot_counter:
                after |= (field & event.hot_mask).any().replicate(len(field))
            updated.append(Mux(hit, after, field))
        return Cat(updated)

    def shifted(self, state: Value, shift: Value) -> Value:
        """The state with each count shifted right: the first half of encoding it.

        A hot cell's is zero.
        """
        fields = []
        hot: Value = Const(0)
        for (part, _), field in zip(self._channels, self._fields(state), strict=True):
            count, rest = field[: spec.COUNTER_BITS], field[spec.COUNTER_BITS :]
            fields.append(Cat(count >> shift, rest) if isinstance(part, spec.Counting) else field)
            if part is self._hot_counter:
                hot |= field.all()
        return Mux(hot, 0, Cat(fields))

    def values(self, m: Module, shifted: Value) -> Value:
        """The cell's channels, the first in the lowest bits."""
        values = []
        for (part, _), field in zip(self._channels, self._fields(shifted), strict=True):
            values.append(value := Signal(self._bits))
            if not isinstance(part, spec.LogCount | spec.Frequency):
                m.d.comb += value.eq(field)
                continue
            count, codes = Signal(spec.COUNTER_BITS), part.codes
            m.d.comb += count.eq(field)
            for least in range(1, len(codes)):
                if codes[least] != codes[least - 1]:
                    # A power of two is reached if any bit from it up is set, which needs no carry.
                    power = least.bit_count() == 1
                    with m.If(count[least.bit_length() - 1 :].any() if power else count >= least):
                        m.d.comb += value.eq(codes[least])
        return Cat(values[: self._frame_channels])

    def _fields(self, state: Value) -> list[Value]:
        fields = []
        for part, _ in self._channels:
            fields.append(state[: state_bits(part)])
            state = state[state_bits(part) :]
        return fields


def _counted(count: Value, hit: Value) -> Value:
    return Mux(hit & ~count[1:].all(), count + 1, count)[: len(count)]


def _integrated(field: Value, elapsed: Value, step: int, threshold: int) -> Value:
    """The spike count, then the tick at which the potential will have leaked away."""
    spikes, empty_at = field[: spec.COUNTER_BITS], field[spec.COUNTER_BITS :]
    fires = empty_at > elapsed + (threshold - step) if threshold >= step else Const(1)
    charged = Mux(empty_at > elapsed, empty_at + step, elapsed + step)
    return Cat(_counted(spikes, fires), Mux(fires, 0, charged)[: ELAPSED_BITS + 1])
