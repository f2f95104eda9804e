"""A run's results, each with how unusual its window is for the place."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from footfall.spec.window import Window
from footfall.vision.anomalies.cuboids import Describer
from footfall.vision.anomalies.normal import Normal
from footfall.vision.results import Result


def with_anomalies(
    results: Iterable[Result], frames: Iterator[Window], normal: Normal
) -> Iterator[Result]:
    """`frames` are those of the same events, behind the front end of `normal`."""
    describer = Describer()
    for result in results:
        for window in frames:
            descriptors = describer.feed(window)
            if window.t_end_us >= result.t_end_us:
                result = replace(result, anomaly=normal.judge(descriptors))
                break
        yield result
