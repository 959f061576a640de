"""The layers that the head is made of, each with its gradient.

Maps are (n, rows, columns, channels) float32. The weights of a layer are a matrix with a row for
each input (a window's rows, then its columns, then channels) and a last row for the bias.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from texkit.base.types import Array
from texkit.models.network import gathering
from texkit.models.network.products import product

FAINT = 1e-3  # a mean square under which features are not raised to unit length


@dataclass
class Signal:
    value: Array
    gradient: Array | None = None  # of the loss, once it is known

    def receive(self, gradient: Array) -> None:
        self.gradient = gradient if self.gradient is None else self.gradient + gradient


class Layers:
    """One pass through the head. If it is `learning`, it can then be run backwards."""

    def __init__(self, weights: Mapping[str, Array], learning: bool = False) -> None:
        self.weights, self.learning = weights, learning
        self._gradients: dict[str, Array] = {}
        self._tape: list[tuple[Signal, Callable[[Array], None]]] = []

    def gradients(self) -> dict[str, Array]:
        """Of the weights, once the outputs have received theirs."""
        while self._tape:
            signal, backward = self._tape.pop()
            if signal.gradient is not None:
                backward(signal.gradient)
        return self._gradients

    def project(self, name: str, codes: Array) -> Signal:
        """Mix the channels of the frozen filters, which take no gradient."""
        return self._linear(name, codes.astype(np.float32), None)

    def mix(self, name: str, x: Signal) -> Signal:
        """A 1×1 convolution."""
        return self._linear(name, x.value, x.receive)

    def convolve(self, name: str, x: Signal, dilation: int = 1, pad: bool = True) -> Signal:
        """A 3×3 convolution."""
        window = 3, dilation, dilation * pad

        def scatter(gradient: Array) -> None:
            x.receive(gathering.scatter_windows(gradient, x.value.shape, *window))

        return self._linear(name, gathering.gather_windows(x.value, *window), scatter)

    def activate(self, x: Signal) -> Signal:
        """Scale each place's features to a mean square of 1, and rectify them."""
        channels = x.value.shape[-1]
        gain = (_dot(x.value, x.value) / channels + FAINT) ** -0.5
        y = np.maximum(x.value, 0)
        y *= gain

        def backward(gradient: Array) -> None:
            passed = gradient * (y > 0)
            passed -= x.value * (_dot(gradient, y) * gain / channels)
            passed *= gain
            x.receive(passed)

        return self._record(y, backward)

    def add(self, a: Signal, b: Signal) -> Signal:
        def backward(gradient: Array) -> None:
            a.receive(gradient)
            b.receive(gradient)

        return self._record(a.value + b.value, backward)

    def spread(self, x: Signal) -> Signal:
        """Twice the rows and columns, from four times the channels."""
        n, rows, columns, _ = x.value.shape

        def backward(gradient: Array) -> None:
            blocks = gradient.reshape(n, rows, 2, columns, -1).swapaxes(2, 3)
            x.receive(blocks.reshape(x.value.shape))

        blocks = x.value.reshape(n, rows, columns, 2, -1).swapaxes(2, 3)
        return self._record(blocks.reshape(n, 2 * rows, 2 * columns, -1), backward)

    def flatten(self, x: Signal) -> Signal:
        """Each map as one row."""
        return self._record(
            x.value.reshape(len(x.value), -1), lambda g: x.receive(g.reshape(x.value.shape))
        )

    def mean(self, x: Signal) -> Signal:
        """Of each map's places: (n, channels)."""
        _, rows, columns, _ = shape = x.value.shape

        def backward(gradient: Array) -> None:
            x.receive(np.broadcast_to(gradient[:, None, None] / (rows * columns), shape))

        return self._record(x.value.mean((1, 2)), backward)

    def regions(self, x: Signal, corners: Array, side: int) -> Signal:
        """Square maps, resampled from regions of one map; see `gather_regions`."""

        def backward(gradient: Array) -> None:
            x.receive(gathering.scatter_regions(gradient, corners, x.value.shape[1:])[None])

        return self._record(gathering.gather_regions(x.value[0], corners, side), backward)

    def _linear(self, name: str, inputs: Array, pass_on: Callable[[Array], None] | None) -> Signal:
        weights, rows = self.weights[name], inputs.reshape(-1, inputs.shape[-1])

        def backward(gradient: Array) -> None:
            gradient = gradient.reshape(len(rows), -1)
            biases = product(np.ones((1, len(rows)), np.float32), gradient)
            self._gradients[name] = np.concatenate([product(rows.T, gradient), biases])
            if pass_on:
                pass_on(product(gradient, weights[:-1].T).reshape(inputs.shape))

        outputs = product(rows, weights[:-1])
        outputs += weights[-1]
        return self._record(outputs.reshape(*inputs.shape[:-1], -1), backward)

    def _record(self, value: Array, backward: Callable[[Array], None]) -> Signal:
        signal = Signal(value)
        if self.learning:
            self._tape.append((signal, backward))
        return signal


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("...c,...c->...", a, b)[..., None]
