"""Resampling a photo at any place, size and angle: scan levels and patches alike."""

import numpy as np

from texkit import simd
from texkit.jit import kernel, plain
from texkit.simd import cast, gather_pairs, load, store
from texkit.types import Array, Size

LANES = 16
_STEPS = np.arange(LANES, dtype=np.float32)


class Mipmap:
    """A photo's (planes, h, w) bytes and their successive halvings, in one buffer.

    Bilinear sampling from the nearest halving keeps aliasing low at a fixed cost per pixel.
    """

    def __init__(self, planes: Array) -> None:
        self.planes, height, width = planes.shape
        self.size: Size = (width, height)
        rows, start = [(0, width, height)], planes.size
        while max(width, height) > 1:
            width, height = (width + 1) // 2, (height + 1) // 2
            rows.append((start, width, height))
            start += self.planes * width * height
        self.octaves = np.array(rows)
        self.data = np.empty(start + 1, np.uint8)  # the last pixel is read as half of a pair
        self.data[: planes.size] = planes.ravel()
        _halve(self.data, self.octaves, self.planes)

    def cut(
        self, poses: Array, size: Size, planes: int | None = None, first: Array | None = None
    ) -> Array:
        """Resample each pose to `size`: (n, planes, h, w). The photo's edges extend outwards.

        A negative width mirrors the patch. `first` gives the plane that each pose starts at.
        """
        shape = len(poses), planes or self.planes, size[1], size[0]
        first = np.zeros(len(poses), np.int64) if first is None else plain(first, np.int64)
        out = np.empty(shape[0] * shape[1] * shape[2] * shape[3] + LANES, np.uint8)
        _cut(self.data, self.octaves, plain(poses, np.float64), first, shape[1], *size, _STEPS, out)
        return out[:-LANES].reshape(shape)


def cut_each(images: Array, which: Array, poses: Array, size: Size) -> Array:
    """Cut each pose from its own one of (n, planes, h, w) images."""
    planes = images.shape[1]
    return Mipmap(images.reshape(-1, *images.shape[2:])).cut(poses, size, planes, which * planes)


@kernel
def _halve(data: Array, octaves: Array, planes: int) -> None:
    for k in range(1, len(octaves)):
        source, width, height = octaves[k - 1, 0], octaves[k - 1, 1], octaves[k - 1, 2]
        target, w, h = octaves[k, 0], octaves[k, 1], octaves[k, 2]
        for row in range(planes * h):
            plane, y = divmod(row, h)
            top = source + (plane * height + 2 * y) * width
            below = top + (width if 2 * y + 1 < height else 0)
            x = 0
            while 2 * (x + LANES) <= width:
                a = simd.reinterpret(load(data, top + 2 * x, 32), np.uint16)
                b = simd.reinterpret(load(data, below + 2 * x, 32), np.uint16)
                sums = (a & 255) + (a >> 8) + (b & 255) + (b >> 8)
                store(data, target + row * w + x, cast((sums + 2) >> 2, np.uint8))
                x += LANES
            while x < w:
                left, right = 2 * x, min(2 * x + 1, width - 1)
                upper = data[top + left] + data[top + right]
                data[target + row * w + x] = (
                    np.int64(upper + data[below + left] + data[below + right] + 2) >> 2
                )
                x += 1


@kernel
def _cut(
    data: Array, octaves: Array, poses: Array, first: Array, planes: int, w: int, h: int,
    steps: Array, out: Array,
) -> None:  # fmt: skip
    lanes = load(steps, 0, LANES)
    for n in range(len(poses)):
        sx, sy, angle = poses[n, 2] / w, poses[n, 3] / h, np.radians(poses[n, 4])
        k = min(max(int(0.5 * np.log2(abs(sx * sy)) + 0.25), 0), len(octaves) - 1)
        start, width, height = octaves[k, 0], octaves[k, 1], octaves[k, 2]
        cos, sin = np.cos(angle) * 0.5**k, np.sin(angle) * 0.5**k
        cx, cy = poses[n, 0] * 0.5**k - 0.5, poses[n, 1] * 0.5**k - 0.5
        for y in range(h):
            v = (y + 0.5 - h / 2) * sy
            for x in range(0, w, LANES):
                u = (x + 0.5 - w / 2) * sx
                # Positions in 128ths of a pixel, so that the blends fit in 16 bits.
                xs = cast((lanes * (cos * sx) + (cx + cos * u + sin * v)) * 128 + 0.5, np.int32)
                ys = cast((lanes * (-sin * sx) + (cy - sin * u + cos * v)) * 128 + 0.5, np.int32)
                xs = simd.minimum(simd.maximum(xs, 0), (width - 1) * 128)
                ys = simd.minimum(simd.maximum(ys, 0), (height - 1) * 128)
                top = (ys >> 7) * width + (xs >> 7)
                below = simd.where((ys & 127) > 0, top + width, top)
                fx, fy = cast(xs & 127, np.uint16), cast(ys & 127, np.uint16)
                for plane in range(planes):
                    pixels = data[start + (first[n] + plane) * width * height :]
                    a, b = gather_pairs(pixels, top), gather_pairs(pixels, below)
                    left = ((a & 255) * (128 - fy) + (b & 255) * fy + 32) >> 6
                    right = ((a >> 8) * (128 - fy) + (b >> 8) * fy + 32) >> 6
                    blend = cast((left * (128 - fx) + right * fx + 128) >> 8, np.uint8)
                    at = ((n * planes + plane) * h + y) * w + x
                    if (h - y) * w - x < LANES:  # do not spill into the next plane
                        keep = lanes < w - x
                        blend = simd.where(keep, blend, load(out, at, LANES))
                    store(out, at, blend)
