"""Distances from Gaussians: the paper's Mahalanobis classifier (§5.3), and mixtures of them."""

from dataclasses import dataclass

import numpy as np

from texkit.base.types import Array
from texkit.learn.kmeans import kmeans

RIDGE = 0.02  # of each variance, added so that no direction is trusted without limit
POOLING = 0.3  # of a component's covariance, taken from that of all the data


@dataclass(frozen=True)
class Gaussians:
    means: Array  # (k, d)
    axes: Array  # (k, d, components): principal axes over their standard deviations
    spreads: Array  # (k,): the mean log variance along the axes

    @classmethod
    def fit(cls, values: Array, k: int = 1, components: int | None = None) -> "Gaussians":
        """One Gaussian for each of k clusters of (n, d) values, on its first `components` axes."""
        n, d = values.shape
        whole = _covariance(values)
        # With fewer examples than dimensions, most of what is known lies on the diagonal.
        ridge = np.diag(np.diag(whole) * (RIDGE + (d / n) ** 2) + 1e-6)
        owners, parts = kmeans(values, k)[1], []
        for part in (values[owners == owner] for owner in np.unique(owners)):
            covariance = (1 - POOLING) * _covariance(part) + POOLING * whole + ridge
            variances, axes = np.linalg.eigh(covariance)
            variances, axes = variances[::-1][:components], axes[:, ::-1][:, :components]
            parts.append((part.mean(0), axes / np.sqrt(variances), np.log(variances).mean()))
        return cls(*(np.array(column, np.float32) for column in zip(*parts, strict=True)))

    def is_sound(self, dimensions: int) -> bool:
        shape = len(self.spreads), dimensions
        return self.axes.ndim == 3 and self.means.shape == self.axes.shape[:2] == shape

    def squared_distances(self, values: Array) -> Array:
        """(n, k): of (n, d) values from each mean, in standard deviations."""
        whitened = (
            (values - mean) @ axes for mean, axes in zip(self.means, self.axes, strict=True)
        )
        return np.column_stack([np.einsum("ij,ij->i", z, z) for z in whitened])

    def surprise(self, values: Array) -> Array:
        """(n, k): minus the log density of (n, d) values per dimension, with very heavy tails."""
        return np.log(self.squared_distances(values) + 1) + self.spreads

    def shares(self, row: Array) -> Array:
        """(d,): how one row's squared distance from its nearest mean divides among its values."""
        k = self.surprise(row[None]).argmin()
        offset = row - self.means[k]
        terms = offset * (self.axes[k] @ (offset @ self.axes[k]))
        return terms / (terms.sum() + 1)


def _covariance(values: Array) -> Array:
    centred = values - values.mean(0)
    return (centred.T @ centred).astype(float) / max(len(values) - 1, 1)
