"""The scores of a regression: linear in the features, or in one hidden layer of tanh units."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler

Features = Any  # an array or a sparse matrix, with a row for each sample


class Layer(NamedTuple):
    weights: np.ndarray  # inputs × outputs
    intercepts: np.ndarray


def activations(layers: list[Layer], X: Features) -> list[Any]:
    """Run the forward pass, and return each layer's input followed by the scores."""
    values = [X]
    for layer in layers:
        total = values[-1] @ layer.weights + layer.intercepts
        values.append(total if layer is layers[-1] else np.tanh(total))
    return values


class Network:
    """The layers' parameters as one flat vector, which conjugate gradient optimises.

    In the vector, the first layer's intercepts apply at the features' mean. That decorrelates them
    from the weights as centring would, while sparse features stay sparse.
    """

    def __init__(self, X: Features, weights: np.ndarray, hidden_units: int, outputs: int) -> None:
        moments = StandardScaler(with_mean=False).fit(X, sample_weight=weights)
        self.X, self.means, self.spreads = X, moments.mean_, moments.scale_
        sizes = [X.shape[1], hidden_units, outputs] if hidden_units else [X.shape[1], outputs]
        self._shapes = [(inputs + 1, units) for inputs, units in pairwise(sizes)]
        self.size = sum(rows * columns for rows, columns in self._shapes)
        self.is_weight = np.zeros(self.size)
        for layer in self._views(self.is_weight):
            layer.weights[:] = 1

    def start(self, rng: np.random.Generator) -> np.ndarray:
        """Return the initial vector: zero scores, and random, unsaturated hidden units."""
        flat = np.zeros(self.size)
        for hidden in self._views(flat)[:-1]:
            spreads = self.spreads[:, None] * np.sqrt(len(self.spreads))
            hidden.weights[:] = rng.normal(size=hidden.weights.shape) / spreads
            hidden.intercepts[:] = rng.normal(0, 0.5, len(hidden.intercepts))
        return flat

    def layers(self, flat: np.ndarray) -> list[Layer]:
        """Return the layers that `flat` stands for, for the uncentred features."""
        first, *rest = self._views(flat)
        return [Layer(first.weights, first.intercepts - self.means @ first.weights), *rest]

    def backpropagate(
        self, layers: list[Layer], inputs: list[Any], slopes: np.ndarray, curvatures: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and an estimated Hessian diagonal, from derivatives in the scores."""
        gradient, diagonal = np.empty(self.size), np.empty(self.size)
        for depth in reversed(range(len(layers))):
            slope, curvature = self._views(gradient)[depth], self._views(diagonal)[depth]
            slope.intercepts[:], curvature.intercepts[:] = slopes.sum(0), curvatures.sum(0)
            slope.weights[:] = inputs[depth].T @ slopes
            if depth == 0:
                slope.weights[:] -= np.outer(self.means, slope.intercepts)
                curvature.weights[:] = np.outer(self.spreads**2, curvature.intercepts)
            else:
                squares, weights = inputs[depth] ** 2, layers[depth].weights
                curvature.weights[:] = squares.T @ curvatures
                slopes = slopes @ weights.T * (1 - squares)
                curvatures = curvatures @ weights.T**2 * (1 - squares) ** 2
        return gradient, diagonal

    def _views(self, flat: np.ndarray) -> list[Layer]:
        """Return the layers as views of `flat`, so that writing to them changes it."""
        parts = np.split(flat, [np.prod(shape) for shape in self._shapes[:-1]])
        return [Layer(table[:-1], table[-1]) for table in map(np.reshape, parts, self._shapes)]
