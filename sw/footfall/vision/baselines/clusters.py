"""Clusters of active cells in a frame, and the five features that describe one."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import missing_extra
from footfall.vision.matching import Boxes

Clustering = Literal["dbscan", "hierarchical"]

RADIUS = 2.3
"""In cells: DBSCAN's ε, and the distance at which the hierarchy is cut."""

MIN_WEIGHT = 12
"""A core cell of DBSCAN has this sum of frame values within `RADIUS`."""

MIN_CELLS = 12
MAX_LINKED_CELLS = 2000
"""Linkage takes quadratic time, so it gets at most this many of the most active cells."""


def find_clusters(frame: NDArray[np.uint8], method: Clustering) -> Boxes:
    """A row for each cluster of at least `MIN_CELLS`: x, y, w, h in cells, and its cell count."""
    activity = frame.sum(axis=0)
    points = np.argwhere(activity)[:, ::-1]
    if len(points) < MIN_CELLS:
        return np.empty((0, 5))
    weights = activity[points[:, 1], points[:, 0]]
    if method == "dbscan":
        try:
            from sklearn.cluster import DBSCAN
        except ImportError as error:
            raise missing_extra("baselines", "DBSCAN") from error
        owners = DBSCAN(RADIUS, min_samples=MIN_WEIGHT).fit_predict(points, sample_weight=weights)
    else:
        from scipy.cluster.hierarchy import fcluster, linkage

        if len(points) > MAX_LINKED_CELLS:
            # A whole level goes at a time, so that no part of the frame is favoured.
            points = points[weights > np.sort(weights)[-MAX_LINKED_CELLS - 1]]
            if len(points) < MIN_CELLS:
                return np.empty((0, 5))
        owners = fcluster(linkage(points, "single"), RADIUS, "distance")
    names, sizes = np.unique(owners[owners >= 0], return_counts=True)
    rows = []
    for name in names[sizes >= MIN_CELLS]:
        cells = points[owners == name]
        rows.append([*cells.min(axis=0), *np.ptp(cells, axis=0) + 1, len(cells)])
    return np.array(rows, np.float64).reshape(-1, 5)


def features(clusters: Boxes, grid_height: int) -> NDArray[np.float64]:
    """Each cluster's length, width, cell count, distance and aspect ratio.

    One camera has no range, so distance is how far above the bottom of the frame the cluster ends.
    The others are logarithms.
    """
    _, y, w, h, cells = clusters.T
    return np.c_[np.log(h), np.log(w), np.log(cells), 1 - (y + h) / grid_height, np.log(h / w)]
