import av
import numpy as np
import pytest
from scipy import ndimage

from footfall.api import open_recording, simulate_video
from footfall.events.arrays import Events, Size
from footfall.events.datasets import find_labelled
from footfall.events.errors import InputError
from footfall.scenes.flow import between, optical_flow
from footfall.scenes.video import Video
from tests.vision.fusion.test_frame_detectors import detector


def write_video(path, frames=6):
    """A bright bar that moves right by 4 pixels a frame, at 10 frames a second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=10, width=96, height=64, pix_fmt="gray")
        for number in range(frames):
            picture = np.full((64, 96), 60, np.uint8)
            picture[16:48, 20 + 4 * number : 40 + 4 * number] = 200
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        container.mux(stream.encode())
    return path


def test_a_picture_between_two_frames_has_moved_and_not_faded():
    world = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 8, (140, 180)), 3)

    def view(x, y):
        return world[20 - y : 121 - y, 20 - x : 151 - x].astype(np.float32)

    flow = optical_flow(view(0, 0), view(8, -4))
    assert np.median(flow, axis=(1, 2)) == pytest.approx([8, -4], abs=0.1)
    error = between(view(0, 0), view(8, -4), flow, 0.25) - view(2, -1)
    assert np.abs(error[10:-10, 10:-10]).mean() < 0.05 * world.std()


def test_events_follow_the_edges_between_frames(tmp_path):
    takes = list(Video(write_video(tmp_path / "a.mkv"), noise_hz=0).takes())
    assert [take.t_end_us for take in takes] == list(range(100_000, 500_001, 100_000))
    events = Events.join(take.events[take.signal] for take in takes)
    for polarity, start in ((1, 40), (0, 20)):
        edge = events[events.p == polarity]
        # A cross-fade would leave 1.3 pixels.
        assert np.abs(edge.x + 0.5 - start - edge.t / 25_000).mean() < 0.7


def test_a_video_is_written_at_any_size_and_length(tmp_path):
    video = write_video(tmp_path / "a.mkv")
    recording = open_recording(simulate_video(video, tmp_path / "out", size=(48, 32), seconds=0.2))
    assert recording.size == Size(48, 32)
    assert [t_us for t_us, _ in recording.grey_frames()] == [100_000, 200_000]
    times = Events.join(recording.chunks()).t
    assert times[0] == 0 and 190_000 < times[-1] < 200_000


def test_what_is_not_a_video_is_refused(tmp_path):
    (tmp_path / "text.mp4").write_text("no pictures here")
    write_video(tmp_path / "still.mkv", frames=1)
    for name, cause in [
        ("text.mp4", "cannot read"),
        ("still.mkv", "one picture"),
        ("no", "no such"),
    ]:
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            simulate_video(tmp_path / name, tmp_path / "out.npz")
    assert not (tmp_path / "out.npz").exists()


def test_a_frame_detector_labels_a_video_for_training(tmp_path):
    # The detector always sees a sure person on the bar, one on the blank wall, and a doubtful one.
    rows = [[20, 32, 60, 64, 0.9, 0], [75, 32, 95, 64, 0.9, 0], [30, 20, 40, 31, 0.3, 0]]
    detector(tmp_path, np.float32(rows) / (200 / 255), shape=(1, 3, 96, 96))
    video, model = write_video(tmp_path / "a.mkv"), tmp_path / "yolo.onnx"
    simulate_video(video, tmp_path / "data", frame_model=model, noise_hz=0)
    (labelled,) = find_labelled([tmp_path / "data"])
    assert labelled.times.tolist() == list(range(100_000, 500_001, 100_000))
    assert labelled.boxes["track_id"].tolist() == [1] * 5 and len(labelled.ignore) == 10
    boxes = labelled.boxes[["x", "y", "w", "h"]].tolist()
    assert np.allclose(boxes, [20, 16, 40, 32], atol=0.5)
