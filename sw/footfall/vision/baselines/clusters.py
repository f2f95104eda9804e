"""Clusters of active cells in a frame, and the five features that describe one."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import missing_extra
from footfall.spec.encodings import ActiveSurface, LogCount, Stack
from footfall.spec.front_end import FrontEnd
from footfall.vision.matching import Boxes

Clustering = Literal["dbscan", "hierarchical", "kmeans"]

RADIUS = 2.3
"""In cells: DBSCAN's ε, and the distance at which the hierarchy is cut."""

MIN_WEIGHT = 12
"""A core cell of DBSCAN has this sum of frame values within `RADIUS`."""

MIN_CELLS = 12
MAX_LINKED_CELLS = 2000
"""Only the most active cells are linked. More would take quadratic time, and join into one."""

TIMED = Stack((LogCount(), ActiveSurface(polarities=False)))
"""The frames for k-means: the counts, and then the time of each cell's last event."""

PERSON_ASPECT = 0.5
"""A group has a mean for each time that a box of this width over height fits across it."""


def front_end_for(method: Clustering) -> FrontEnd:
    return FrontEnd(encoding=TIMED) if method == "kmeans" else FrontEnd()


def find_clusters(frame: NDArray[np.uint8], method: Clustering) -> Boxes:
    """A row for each cluster of at least `MIN_CELLS`: x, y, w, h in cells, and its cell count."""
    activity = (frame[:-1] if method == "kmeans" else frame).sum(axis=0)
    if method != "dbscan" and np.count_nonzero(activity) > MAX_LINKED_CELLS:
        # A whole level goes at a time, so that no part of the frame is favoured.
        activity *= activity > np.sort(activity, axis=None)[-MAX_LINKED_CELLS - 1]
    points = np.argwhere(activity)[:, ::-1]
    if len(points) < MIN_CELLS:
        return np.empty((0, 5))
    if method == "dbscan":
        weights = activity[points[:, 1], points[:, 0]]
        try:
            from sklearn.cluster import DBSCAN
        except ImportError as error:
            raise missing_extra("baselines", "DBSCAN") from error
        owners = DBSCAN(RADIUS, min_samples=MIN_WEIGHT).fit_predict(points, sample_weight=weights)
    elif method == "kmeans":
        times = frame[-1, points[:, 1], points[:, 0]] / TIMED.parts[-1].top
        owners = _split_groups(activity, points, times)
    else:
        from scipy.cluster.hierarchy import fcluster, linkage

        owners = fcluster(linkage(points, "single"), RADIUS, "distance")
    names, sizes = np.unique(owners[owners >= 0], return_counts=True)
    rows = []
    for name in names[sizes >= MIN_CELLS]:
        cells = points[owners == name]
        rows.append([*cells.min(axis=0), *np.ptp(cells, axis=0) + 1, len(cells)])
    return np.array(rows, np.float64).reshape(-1, 5)


def _split_groups(activity: NDArray, points: NDArray, times: NDArray) -> NDArray[np.intp]:
    """Join cells that lie close together, and share out each group that is too wide for one."""
    from scipy.ndimage import binary_dilation, label

    square = np.ones((2, 2), bool)
    groups, count = label(binary_dilation(activity, square), np.ones((3, 3)))
    owners = groups[points[:, 1], points[:, 0]].astype(np.intp)
    for group in np.flatnonzero(np.bincount(owners) >= 2 * MIN_CELLS):
        members = np.flatnonzero(owners == group)
        width, height = np.ptp(points[members], axis=0) + 1
        means = min(round(width / (PERSON_ASPECT * height)), len(members) // MIN_CELLS)
        if means > 1:
            # People stand abreast, so their width is the unit. Height and time count half.
            places = np.c_[points[members] / (width / means, 2 * height), times[members] / 2]
            owners[members] = count + 1 + k_means(places, means)
            count += means
    return owners


def k_means(places: NDArray[np.float64], means: int) -> NDArray[np.intp]:
    """Lloyd's algorithm from means that are spread evenly along the first axis."""
    from scipy.cluster.vq import kmeans, vq

    shares = np.array_split(places[np.argsort(places[:, 0], kind="stable")], means)
    centres, _ = kmeans(places, np.array([share.mean(axis=0) for share in shares]), thresh=1e-4)
    return vq(places, centres)[0]


def features(clusters: Boxes, grid_height: int) -> NDArray[np.float64]:
    """Each cluster's length, width, cell count, distance and aspect ratio.

    One camera has no range, so distance is how far above the bottom of the frame the cluster ends.
    The others are logarithms.
    """
    _, y, w, h, cells = clusters.T
    return np.c_[np.log(h), np.log(w), np.log(cells), 1 - (y + h) / grid_height, np.log(h / w)]
