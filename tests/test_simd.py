"""Every vector operation against NumPy. Kernels are compiled afresh: the cache would hide edits."""

import numba
import numpy as np
import pytest

from texkit.base import simd
from texkit.base.simd import cast, load, store

LANES = 16
INTEGERS = [np.uint8, np.int16, np.uint16, np.int32, np.uint64]


def numbers(dtype, seed=0):
    """Over the whole range of the type, with equal lanes whatever the seed."""
    rng = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.floating):
        values = rng.normal(0, 100, LANES).astype(dtype)
    else:
        values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, LANES, dtype)
    values[3] = 7
    return values


def as_bits(mask):
    return sum(1 << lane for lane in np.flatnonzero(mask).tolist())


@numba.njit
def arithmetic(first, second, out, masks):
    a, b = load(first, 0, LANES), load(second, 0, LANES)
    running = a
    running += b
    running *= 3
    results = (
        a + b, a - b, a * b, 5 - a, running, simd.minimum(a, b), simd.maximum(a, 9),
        simd.absolute(a), simd.where(a < b, a, 2), simd.where(a < b, 2, b),
    )  # fmt: skip
    for k in range(len(results)):
        store(out, k * LANES, results[k])
    comparisons = a < b, a <= b, a > b, a >= b, a != b, (a > 7) | (b < 7), (a >= 7) & (b >= 7)
    for k in range(len(comparisons)):
        masks[k] = simd.bits(comparisons[k])
    return simd.total(a), simd.largest(a)


@pytest.mark.parametrize("dtype", [*INTEGERS, np.float32, np.float64])
def test_arithmetic_comparisons_and_reductions(dtype):
    a, b = numbers(dtype), numbers(dtype, 1)
    out, masks = np.empty((10, LANES), dtype), np.empty(7, np.int64)
    total, largest = arithmetic(a, b, out, masks)
    expected = [a + b, a - b, a * b, 5 - a, (a + b) * 3, np.minimum(a, b), np.maximum(a, 9)]
    expected += [abs(a), np.where(a < b, a, 2), np.where(a < b, 2, b)]
    np.testing.assert_array_equal(out, expected)
    comparisons = a < b, a <= b, a > b, a >= b, a != b, (a > 7) | (b < 7), (a >= 7) & (b >= 7)
    assert masks.tolist() == list(map(as_bits, comparisons))
    assert largest == a.max()
    wrapped = a.sum(dtype=dtype)
    assert total == (wrapped if dtype in INTEGERS else pytest.approx(wrapped, 1e-5))


@numba.njit
def bitwise(first, second, out):
    a, b = load(first, 0, LANES), load(second, 0, LANES)
    results = a & b, a | b, a ^ b, a << 3, a >> 3, 1 << (b & 3)
    for k in range(len(results)):
        store(out, k * LANES, results[k])
    return simd.union(a & b & 0x55)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bitwise_operations(dtype):
    a, b, out = numbers(dtype), numbers(dtype, 1), np.empty((6, LANES), dtype)
    assert bitwise(a, b, out) == np.bitwise_or.reduce(a & b & 0x55)
    np.testing.assert_array_equal(out, [a & b, a | b, a ^ b, a << 3, a >> 3, 1 << (b & 3)])


def test_division_roots_and_nan():
    @numba.njit
    def run(first, second, out):
        a, b = load(first, 0, LANES), load(second, 0, LANES)
        store(out, 0, a / b)
        store(out, LANES, simd.sqrt(simd.absolute(a)))
        return simd.bits(a != b), simd.bits(a < b)

    a, b, out = numbers(np.float32), numbers(np.float32, 1), np.empty((2, LANES), np.float32)
    a[5] = np.nan
    assert run(a, b, out) == (as_bits(a != b), as_bits(a < b))
    np.testing.assert_array_equal(out, [a / b, np.sqrt(abs(a))])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (np.uint8, np.int32),
        (np.int16, np.int32),
        (np.int32, np.uint8),
        (np.int16, np.uint16),
        (np.uint8, np.float32),
        (np.int32, np.float32),
        (np.float32, np.int32),
    ],
)
def test_casts_and_views(old, new):
    @numba.njit
    def run(values, out, raw, flags):
        vector = load(values, 0, LANES)
        store(out, 0, cast(vector, new))
        store(raw, 0, simd.reinterpret(vector, np.uint16))
        store(flags, 0, cast(vector > 7, np.int32))

    values, out, flags = numbers(old), np.empty(LANES, new), np.empty(LANES, np.int32)
    raw = np.empty(values.nbytes // 2, np.uint16)
    run(values, out, raw, flags)
    np.testing.assert_array_equal(out, values.astype(new))
    np.testing.assert_array_equal(raw, values.view(np.uint16))
    np.testing.assert_array_equal(flags, values > 7)


def test_loads_and_stores_touch_only_their_lanes():
    @numba.njit
    def run(values, count, out):
        store(out, 1, simd.load_some(values, 3, LANES, count))
        store(out, LANES + 2, simd.full(count, np.int16, 4))

    values = np.arange(1, 41, dtype=np.int16).reshape(4, 10)
    for count in -3, 0, 5, LANES, 99:
        out = np.full(LANES + 7, -1, np.int16)
        run(values, count, out)
        loaded = values.ravel()[3 : 3 + LANES] * (np.arange(LANES) < count)
        assert out.tolist() == [-1, *loaded, -1, *[count] * 4, -1]


def test_gathering_pairs_and_shifting_lanes():
    @numba.njit
    def run(values, places, out):
        left, right = simd.gather_pairs(values, places, 2, LANES)
        shifted, spilled = simd.shift_in(left, 4)
        store(out, 0, left)
        store(out, LANES, right)
        store(out, 2 * LANES, shifted)
        store(out, 3 * LANES, spilled)

    places = np.random.default_rng(0).integers(LANES - 1, size=LANES + 2).astype(np.int32)
    for values in numbers(np.uint8), numbers(np.uint16):
        out = np.empty(3 * LANES + 4, np.uint16)
        run(values, places, out)
        left, right = values[places[2:]], values[places[2:] + 1]
        assert out.tolist() == [*left, *right, 0, 0, 0, 0, *left]


def test_the_lowest_and_the_highest_bit():
    ends = numba.njit(lambda word: (simd.lowest_bit(word), simd.highest_bit(word)))
    for low, high in (0, 0), (3, 40), (17, 63), (63, 63):
        assert ends(np.uint64(1 << low | 1 << high).view(np.int64)) == (low, high)
