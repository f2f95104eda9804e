"""Detectors for grey frames: a footfall model on the frame's edges, or a user's ONNX graph."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.golden.boxes import find_boxes
from footfall.spec.encodings import Grey, LogCount
from footfall.spec.heads import BoxHead
from footfall.spec.model import Model
from footfall.spec.view import View
from footfall.vision.coordinates import to_sensor
from footfall.vision.fusion.grey import Picture, grey_channel, on_grid
from footfall.vision.matching import Boxes, overlaps
from footfall.vision.results import Detection, Result
from footfall.vision.runtime import OnnxNetwork

ZOOM = 2
"""An imagined event sensor has this many pixels along a cell's side."""
SHIFT = (1.0, 0.5)
CONTRAST = 0.06
"""It moves by `SHIFT` of its pixels, and fires at each such step of log brightness."""
DARK_LEVEL = 12.0
"""Added to a grey value, so that the logarithm does not magnify the noise of dark pixels."""

NMS_IOU = 0.5
MAX_DECODED_ROWS = 1000
MAX_CANDIDATES = 1000
FREE_SIDE = 640


def edge_frame(picture: Picture, view: View, model: Model) -> Picture:
    """The frame that the picture would give an event camera that moved by a fraction of a cell."""
    shape = model.front_end.frame
    seen = on_grid(picture, view, model.front_end.grid, ZOOM)
    down, across = np.gradient(np.log(seen + DARK_LEVEL))
    change = SHIFT[0] * across + SHIFT[1] * down
    signed = [-change, change] if shape.channels == 2 else [np.abs(change)]
    counts = np.floor(np.maximum(signed, 0) / CONTRAST)
    pooled = counts.reshape(-1, shape.height, ZOOM, shape.width, ZOOM).sum(axis=(2, 4))
    return np.minimum(np.frexp(pooled)[1], (1 << shape.bits) - 1).astype(np.uint8)


class ModelDetector:
    """A footfall model on a grey frame: on its one grey channel, or on the frame's edges.

    A model of event counts has learned from moving cameras, so it knows people by their edges.
    """

    def __init__(self, model: Model, min_score: float) -> None:
        encoding = model.front_end.encoding
        if not isinstance(model.head, BoxHead) or not isinstance(encoding, Grey | LogCount):
            raise InputError(
                f"The model {model.name} cannot read grey frames. "
                "Give --frame-model a detector of grey or log-count frames, such as yolo."
            )
        self._model, self._head = model, model.head
        self._min_logit = model.head.min_logit(min_score)
        self._network = OnnxNetwork(model.graph)

    def __call__(self, picture: Picture, view: View) -> tuple[Detection, ...]:
        grid, encoding = self._model.front_end.grid, self._model.front_end.encoding
        if isinstance(encoding, Grey):
            frame = grey_channel(picture, view, grid, encoding.bits)[None]
        else:
            frame = edge_frame(picture, view, self._model)
        # Pictures are no sequence of windows, so each meets a network that remembers nothing.
        outputs, _ = self._network.step(frame)
        boxes = find_boxes(outputs, self._head, grid, view, self._min_logit)
        return Result.of("", 0, 0, boxes, self._head).boxes or ()


class OnnxDetector:
    """A frame detector in one of the layouts that YOLO exports use, whose class 0 is a person.

    Its one input is `(1, 1 or 3, height, width)`, from 0 to 1. See `decode` for its first output.
    """

    def __init__(self, path: Path, min_score: float) -> None:
        import onnxruntime

        self._path, self._min_score = path, min_score
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise InputError(f"{path}: ONNX Runtime cannot load this ({error}).") from error
        inputs = self._session.get_inputs()
        types = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
        shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type in types else []
        if len(shape) != 4 or shape[1] not in (1, 3):
            raise InputError(
                f"{path}: a frame detector has one float input, (1, 1 or 3, height, width). "
                "Export it again in that form."
            )
        self._input, self._type, self._channels = inputs[0].name, types[inputs[0].type], shape[1]
        self._size = Size(*(side if isinstance(side, int) else FREE_SIDE for side in shape[:1:-1]))

    def __call__(self, picture: Picture, view: View) -> list[Detection]:
        upright = np.array(view.roi[:1:-1] if view.transpose else view.roi[2:], np.float64)
        fitted = np.maximum(np.round(upright * (self._size / upright).min()), 1).astype(int)
        left, top = (self._size - fitted) // 2
        # YOLO detectors learn on pictures that are centred in a border of this grey.
        canvas = np.full(self._size[::-1], 114, np.float32)
        canvas[top : top + fitted[1], left : left + fitted[0]] = on_grid(
            picture, view, Size(*fitted)
        )
        batch = np.repeat(canvas[None, None] / 255, self._channels, axis=1).astype(self._type)
        try:
            output = self._session.run(None, {self._input: batch})[0]
        except Exception as error:
            raise InputError(f"{self._path}: ONNX Runtime cannot run this ({error}).") from error
        try:
            boxes = decode(np.asarray(output, np.float64), self._min_score)
        except InputError as error:
            raise InputError(f"{self._path}: {error}") from error
        boxes[:, :2] -= left, top
        boxes[:, :4] /= np.tile(fitted, 2)
        return to_sensor(boxes, view)


def decode(output: NDArray[np.float64], min_score: float) -> Boxes:
    """Rows of x, y, w, h, score for the people in a YOLO's output, after NMS.

    - `(1, 4 + classes, anchors)`: centre, size, class scores (YOLOv8 and its successors).
    - `(1, anchors, 5 + classes)`, over 1000 anchors: centre, size, objectness, class scores (v5).
    - `(1, boxes, 6)`, at most 1000 boxes: two corners, score, class (exports with NMS inside).
    """
    rows = output[0] if output.ndim == 3 else output
    count, columns = rows.shape if rows.ndim == 2 else (0, 0)
    if columns == 6 and count <= MAX_DECODED_ROWS:
        rows = rows[rows[:, 5] == 0]
        boxes = np.c_[rows[:, :2], rows[:, 2:4] - rows[:, :2], rows[:, 4]]
    elif 5 <= count < columns:
        boxes = np.c_[(rows[:2] - rows[2:4] / 2).T, rows[2:5].T]
    elif columns >= 6 and count > MAX_DECODED_ROWS:
        boxes = np.c_[rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4], rows[:, 4] * rows[:, 5]]
    else:
        raise InputError(
            f"its output has the shape {output.shape}. Give a detector with the output "
            "(1, 4 + classes, anchors), (1, anchors, 5 + classes) or (1, boxes, 6)."
        )
    if (boxes[:, 4] > 1.001).any():
        raise InputError("its scores pass 1. Export it with the sigmoid inside the graph.")
    boxes = boxes[(boxes[:, 4] >= min_score) & np.isfinite(boxes).all(axis=1)]
    boxes = boxes[np.argsort(-boxes[:, 4], kind="stable")[:MAX_CANDIDATES]]
    clash, kept = overlaps(boxes, boxes) > NMS_IOU, np.zeros(len(boxes), bool)
    for index in range(len(boxes)):
        kept[index] = not clash[index, kept].any()
    return boxes[kept]
