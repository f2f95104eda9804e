import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.events.errors import InputError
from footfall.spec.heads import Box, BoxHead, Decision, PresenceHead
from footfall.vision.results import Detection, Result, read_results

WINDOW = {"source": "walk.raw", "t_start_us": 0, "t_end_us": 40_000}


def test_the_lines_of_a_detector_and_of_presence():
    boxes = Result.of(*WINDOW.values(), [Box(82, 47, 88, 213, 0)], BoxHead(logit_scale=1))
    box = {"x": 82.0, "y": 47.0, "w": 88.0, "h": 213.0, "score": 0.5}
    assert boxes.to_json() == json.dumps(WINDOW | {"boxes": [box]})
    decision = Result.of(
        *WINDOW.values(), Decision(True, 0), PresenceHead(logit_scale=1), dropped=3
    )
    assert json.loads(decision.to_json()) == WINDOW | {"person": True, "score": 0.5, "dropped": 3}
    assert Result.from_json(decision.to_json()) == decision


@given(
    st.text(),
    st.lists(
        st.builds(
            Detection, *[st.floats(0, 2048)] * 5, st.none() | st.integers(1, 99), body=st.none()
        )
    ),
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9))),
)
def test_lines_read_back(source, boxes, crossings):
    result = Result(source, -5, 1 << 60, tuple(boxes), crossings=tuple(crossings))
    assert "\n" not in result.to_json()
    assert Result.from_json(result.to_json()) == result


@pytest.mark.parametrize("line", [b"{", b"[1]", b'{"source": "a"}', b"\xff\xfe\x00"])
def test_a_bad_line_is_named(tmp_path, line):
    path = tmp_path / "out.jsonl"
    path.write_bytes(Result("a", 0, 1, ()).to_json().encode() + b"\n\n" + line)
    with pytest.raises(InputError, match=r"out\.jsonl, line 3"):
        list(read_results(path))
