"""Two small classifiers of cluster features: an SVM, and a GA-BP network.

Each is a few plain arrays, so a fitted one is stored as JSON and runs without scikit-learn.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import expit

from footfall.events.errors import missing_extra

Floats = NDArray[np.float64]

HIDDEN = 10
POPULATION = 40
GENERATIONS = 60
EPOCHS = 300


@dataclass(frozen=True, eq=False)
class Svm:
    """A support vector machine with a Gaussian kernel, scaled to log-odds by Platt's method."""

    vectors: Floats
    weights: Floats
    bias: Floats

    @classmethod
    def fit(cls, features: Floats, people: NDArray[np.bool_], seed: int = 0) -> Self:
        try:
            from sklearn.linear_model import LogisticRegression
            from sklearn.svm import SVC
        except ImportError as error:
            raise missing_extra("baselines", "Fitting an SVM") from error
        svm = SVC(C=3.0, gamma=1 / features.shape[1], random_state=seed).fit(features, people)
        platt = LogisticRegression().fit(svm.decision_function(features)[:, None], people)
        slope = platt.coef_[0, 0]
        bias = slope * svm.intercept_ + platt.intercept_
        return cls(svm.support_vectors_, slope * svm.dual_coef_[0], bias)

    def score(self, features: Floats) -> Floats:
        kernel = np.exp(-cdist(features, self.vectors, "sqeuclidean") / features.shape[1])
        return expit(kernel @ self.weights + self.bias)


@dataclass(frozen=True, eq=False)
class GaBp:
    """One hidden layer. A genetic algorithm picks the weights that back-propagation starts from."""

    hidden_weights: Floats
    hidden_bias: Floats
    weights: Floats
    bias: Floats

    @classmethod
    def from_genes(cls, genes: Floats) -> Self:
        hidden, hidden_bias, weights, bias = np.split(genes, [-2 * HIDDEN - 1, -HIDDEN - 1, -1])
        return cls(hidden.reshape(-1, HIDDEN), hidden_bias, weights, bias)

    @classmethod
    def fit(cls, features: Floats, people: NDArray[np.bool_], seed: int = 0) -> Self:
        try:
            from sklearn.exceptions import ConvergenceWarning
            from sklearn.neural_network import MLPClassifier
        except ImportError as error:
            raise missing_extra("baselines", "Fitting a GA-BP network") from error

        def squared_error(genes: Floats) -> float:
            return float(np.mean((cls.from_genes(genes).score(features) - people) ** 2))

        length = (features.shape[1] + 2) * HIDDEN + 1
        start = cls.from_genes(evolve(squared_error, length, np.random.default_rng(seed)))
        network = MLPClassifier(
            (HIDDEN,), "tanh", solver="lbfgs", alpha=0.1, max_iter=1, warm_start=True
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # The first call only makes the arrays, which then take the evolved weights.
            network.fit(features, people)
            network.coefs_ = [start.hidden_weights, start.weights[:, None]]
            network.intercepts_ = [start.hidden_bias, start.bias]
            network.set_params(max_iter=EPOCHS).fit(features, people)
        (hidden, weights), (hidden_bias, bias) = network.coefs_, network.intercepts_
        return cls(hidden, hidden_bias, weights[:, 0], bias)

    def score(self, features: Floats) -> Floats:
        hidden = np.tanh(features @ self.hidden_weights + self.hidden_bias)
        return expit(hidden @ self.weights + self.bias)


def evolve(loss: Callable[[Floats], float], length: int, rng: np.random.Generator) -> Floats:
    """The best genes after tournaments of two, blending, and mutation. The fittest always lives."""
    population = rng.normal(0, 1, (POPULATION, length))
    for _ in range(GENERATIONS):
        population = population[np.argsort([loss(genes) for genes in population])]
        mothers, fathers = population[rng.integers(POPULATION, size=(2, 2, POPULATION)).min(axis=0)]
        children = mothers + rng.uniform(-0.25, 1.25, mothers.shape) * (fathers - mothers)
        children += rng.normal(0, 0.3, children.shape) * (rng.random(children.shape) < 0.1)
        population = np.vstack([population[:1], children[1:]])
    return min(population, key=loss)
