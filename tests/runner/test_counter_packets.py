"""A counter's packets as a run's input."""

from dataclasses import replace

import numpy as np
import pytest

from footfall import api
from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.golden.counter import CounterModel
from footfall.golden.packetiser import tracks_packet
from footfall.spec.lines import Line
from footfall.spec.tracker import Counting, Tracking
from footfall.spec.view import View
from footfall.spec.window import Window

VIEW, DOOR = View.of(Size(346, 260)), Line(170, 0, 170, 260)


def packets(first_us=0):
    """From a restart: someone walks over the line, and after them someone else."""
    model = api.load_model()
    counter = CounterModel(
        Tracking.of(model.head), VIEW, Counting(keep_ticks=99, min_confidence=0, lines=(DOOR,))
    )
    logit = model.head.min_logit(0.8)
    for n, x in enumerate([*range(100, 220, 4)] * 2):
        times = first_us + 40_000 * n, first_us + 40_000 * (n + 1)
        window = Window(t_start_us=times[0], t_end_us=times[1], frame=np.zeros(0), view=VIEW)
        yield tracks_packet(n, window, counter.feed([(x, 50, 40, 100, logit, 0)], *times), model)


def saved(path, packets):
    path.write_bytes(b"".join(packet.to_bytes() for packet in packets))
    return path


def test_lost_packets_lose_no_count(tmp_path):
    path = saved(tmp_path / "a.ffp", list(packets())[:2] + list(packets())[28:])
    assert list(api.detect(path))[-1].crossings == ((2, 0),)
    stages = api.Stages(count_lines=[(160, 260, 160, 0), DOOR])
    assert list(api.detect(path, stages=stages))[-1].crossings[1] == (2, 0)
    assert [each.forward for each in api.count(path, lines={"door": DOOR})] == [1, 2]


def test_a_line_that_the_chip_lacks_is_counted_from_its_tracks(tmp_path):
    path, stages = (
        saved(tmp_path / "a.ffp", packets()),
        api.Stages(count_lines=[(160, 260, 160, 0)]),
    )
    assert list(api.detect(path, stages=stages))[-1].crossings == ((0, 2),)
    strict = api.detect(
        path, stages=api.Stages(count_lines=[DOOR]), options=api.Options(min_score=0.999)
    )
    assert list(strict)[-1].crossings == ((0, 0),)
    for more in ({"motion": "turn"}, {"keep_us": 1}):
        with pytest.raises(InputError, match="Leave out"):
            list(api.detect(path, stages=replace(stages, **more)))


def test_totals_and_ids_go_on_across_a_restart(tmp_path):
    results = list(api.detect(saved(tmp_path / "a.ffp", [*packets(), *packets(10**7)])))
    assert results[-1].crossings == ((4, 0),)
    assert {box.track_id for result in results for box in result.boxes} == {1, 2, 3, 4}
