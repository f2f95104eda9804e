"""Accuracy in words, as `footfall eval` and the report show it."""

from footfall.vision.metrics.scores import Scores

_NAMES = {
    "ap50": "AP50",
    "ap": "AP50:95",
    "log_average_miss_rate": "Log-average miss rate",
    "balanced_f1": "Class-balanced F1",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "false_boxes_per_window": "False boxes per window",
    "false_alarm_rate": "False alarms per empty window",
    "idf1": "IDF1",
    "right_keypoints": "Keypoints within 0.1 heights",
    "unsided_keypoints": "The same, sides either way round",
    "outline_iou": "Mean outline IoU",
    "distance_error": "Median distance error",
}
_COUNTS = {
    "id_switches": "Id switches",
    "crossings": "Crossings in the labels",
    "counted": "Crossings counted",
    "miscounts": "Miscounts",
}


def figure_rows(scores: Scores) -> list[tuple[str, str, str]]:
    """Each figure's name, value and 95% interval."""
    rows = [
        (_NAMES[name], _figure(value), " to ".join(map(_figure, scores.intervals.get(name, ()))))
        for name, value in scores.figures.items()
    ]
    rows += [
        (text, f"{scores[name]:,}", "") for name, text in _COUNTS.items() if name in scores.counts
    ]
    return rows + [
        (f"{_NAMES[name]}, {kind}", _figure(figures[name]), "")
        for kind, figures in scores.classes.items()
        for name in ("ap50", "ap")
    ]


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def what_was_scored(scores: Scores, min_score: float) -> str:
    counts = scores.counts
    people = (
        _some(counts["labels"], "label")
        if "labels" in counts
        else f"{counts['windows_with_people']:,} with people"
    )
    return (
        f"{_some(counts['windows'], 'window')} of {_some(counts['recordings'], 'recording')}, "
        f"{people}. Precision, recall and false detections are at a score of {min_score:.3g}."
    )


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
