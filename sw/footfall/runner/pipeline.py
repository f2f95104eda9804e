"""What to run: a model on a device, with its options and the host's stages around it."""

from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from footfall.events.errors import InputError
from footfall.runner.device import Device, DeviceKeywords
from footfall.runner.inputs import input_files
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.stages import NO_STAGES, Stages
from footfall.spec.body import body_output
from footfall.spec.encodings import Grey
from footfall.spec.front_end import FrontEnd
from footfall.spec.heads import PERSON, BoxHead
from footfall.spec.model import Design, Model
from footfall.system.digests import file_stamp

if TYPE_CHECKING:
    from footfall.vision.baselines.detector import Baseline

BASELINES = tuple(f"{a}-{b}" for a in ("dbscan", "hierarchical", "kmeans") for b in ("svm", "gabp"))

WEAK_SCORE = 0.05
"""Tracking and fusion take boxes down to this score, and judge them with what else they know."""


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """It holds no state; a `Run` does. It pickles with all that its results depend on."""

    model: Model
    device: Device
    options: Options
    stages: Stages
    baseline: "Baseline | None"
    frame_model: Model
    stamps: tuple[object, ...]
    """Change with the files that the options and stages name."""

    @classmethod
    def of(
        cls,
        model: ModelLike = None,
        *,
        options: Options = DEFAULTS,
        stages: Stages = NO_STAGES,
        **device: Unpack[DeviceKeywords],
    ) -> Self:
        """Load what the arguments name. Raises `InputError` if they do not go together."""
        loaded = load_model(model, design=device.get("design"), **options.of_model)
        files_read = input_files(options=options, stages=stages)
        if device.get("design") == "counter":
            stages = replace(stages, track=True)
        return cls(
            model=loaded,
            device=Device(**device),
            options=options,
            stages=stages,
            baseline=_load_baseline(str(stages.baseline)) if stages.baseline else None,
            frame_model=load_model(stages.frame_model) if stages.frame_model else loaded,
            stamps=tuple(map(file_stamp, files_read)),
        )

    def __post_init__(self) -> None:
        model, stages = self.model, self.stages
        model.design(self.device.design)
        model.head.min_logit(self.options.min_score)
        if (stages.tracks or stages.fuses or stages.baseline) and not self.gives_boxes:
            raise InputError(
                f"The model {model.name} gives no boxes, which tracking, fusion and "
                "baselines need. Use a detector, such as --model yolo."
            )
        if (stages.kinematics or stages.focal_px) and not self.gives_bodies:
            raise InputError(
                "--kinematics and --focal need a model that gives bodies, such as --model body, "
                "with its network on the host, and no --fuse or --baseline."
            )
        if self.device.design == "counter":
            self.check_fits_counter()
        if stages.baseline and self.device.on_chip:
            raise InputError("A baseline runs on the host. Leave out --backend.")
        if stages.frames and not (stages.fuses or self.grey):
            raise InputError("Nothing reads --frames. Add --fuse, or a model with a grey channel.")
        for path in filter(None, (stages.frames, stages.frame_onnx, stages.anomalies)):
            if not Path(path).is_file():
                raise InputError(f"{path}: no such file. Check the path.")

    def check_fits_counter(self) -> None:
        if self.stages.motion or self.stages.fuses or self.baseline:
            raise InputError(
                "The design 'counter' tracks by itself. Leave out --motion, --fuse and --baseline, "
                "or use the design 'detector'."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def name(self) -> str:
        return Path(self.stages.baseline).stem if self.stages.baseline else self.model.name

    @property
    def design(self) -> Design:
        return self.model.design(self.device.design)

    @property
    def front_end(self) -> FrontEnd:
        return (self.baseline or self.model).front_end

    @property
    def gives_boxes(self) -> bool:
        return isinstance(self.model.head, BoxHead)

    @property
    def gives_bodies(self) -> bool:
        """A chip's packets carry boxes alone."""
        on_host = not self.device.on_chip or self.design == "frontend"
        own_boxes = not (self.baseline or self.stages.fuses)
        return on_host and own_boxes and body_output(self.model) is not None

    @property
    def classes(self) -> tuple[str, ...]:
        """The detector's classes, unless it finds only people."""
        head = self.model.head
        own = head.classes if isinstance(head, BoxHead) and not self.baseline else PERSON
        return () if own == PERSON else own

    @property
    def grey(self) -> bool:
        """Whether the model's frame has a grey channel."""
        return isinstance(self.model.front_end.encoding.parts[-1], Grey)

    @property
    def default_score(self) -> float:
        return self.baseline.min_score if self.baseline else self.model.head.min_score

    @property
    def min_score(self) -> float:
        """The least score of a result."""
        return self.default_score if self.options.min_score is None else self.options.min_score

    @property
    def detector_score(self) -> float | None:
        """The least score that leaves the detector. None stands for the detector's own."""
        return WEAK_SCORE if self.stages.tracks or self.stages.fuses else self.options.min_score

    def down_to(self, min_score: float) -> Self:
        """The same pipeline with another least score. The boxes above both do not change."""
        return replace(self, options=replace(self.options, min_score=min_score))

    @cached_property
    def frame_detector(self) -> Any:
        """What finds people in grey frames, for fusion."""
        from footfall.vision.fusion.frame_detectors import ModelDetector, OnnxDetector

        if self.stages.frame_onnx:
            return OnnxDetector(Path(self.stages.frame_onnx), WEAK_SCORE)
        return ModelDetector(self.frame_model, WEAK_SCORE)


def _load_baseline(name: str) -> "Baseline":
    from footfall.vision.baselines.detector import Baseline

    if name in BASELINES:
        return Baseline.read(
            Path(str(files("footfall.vision.baselines") / "fitted" / f"{name}.json"))
        )
    if not Path(name).is_file():
        raise InputError(
            f"{name}: no such baseline file. Those shipped are {', '.join(BASELINES)}."
        )
    return Baseline.read(Path(name))
