"""Deep pixels give the 8-bit picture that they were made from, whatever else is in them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage import data

from texkit.io.images import as_pixels

PICTURE = data.camera()[40:280:2, 100:420:2]
ENCODINGS = {
    "10 bits": PICTURE.astype(np.uint16) * 4,
    "12 bits": np.rint(PICTURE * (4095 / 255)).astype(np.uint16),
    "14 bits": PICTURE.astype(np.uint16) * 64,
    "24 bits": PICTURE.astype(np.int32) << 16,
    "0 to 1": (PICTURE / 255).astype(np.float32),
    "0 to 255": PICTURE.astype(np.float64),
}


def noisy(values, sigma, seed=0):
    return values + np.random.default_rng(seed).normal(0, sigma, np.shape(values))


@pytest.mark.parametrize(
    ("encoding", "stray"),
    [
        *((name, 65535) for name in ("10 bits", "12 bits", "14 bits", "0 to 255")),
        ("24 bits", -(2**31)),
        *(("0 to 1", value) for value in (2, 255, -9999, -3.4e38, np.nan, np.inf, -np.inf)),
    ],
)
@pytest.mark.parametrize(
    "where",
    [np.s_[0, 0], np.s_[:, 7], np.s_[::9, ::8], np.s_[:80]],
    ids=["pixel", "column", "sprinkled", "two thirds"],
)
def test_hot_pixels_and_missing_data_leave_the_rest_as_it_is(encoding, stray, where):
    values, rest = ENCODINGS[encoding].copy(), np.ones(PICTURE.shape, bool)
    values[where], rest[where] = stray, False
    np.testing.assert_array_equal(as_pixels(values)[rest], PICTURE[rest])


def test_hot_pixels_need_not_be_saturated_or_alike():
    values = ENCODINGS["10 bits"].copy()
    values[0, :15:3] = 1100, 1500, 5000, 30_000, 65535
    np.testing.assert_array_equal(as_pixels(values)[1:], PICTURE[1:])
    values[0, 20], values[-30:] = 60_000, 65535  # nor do they hide missing data
    np.testing.assert_array_equal(as_pixels(values)[1:-30], PICTURE[1:-30])


@pytest.mark.parametrize(
    "values",
    [
        (29_000 + PICTURE * (1000 / 255)).astype(np.uint16),
        PICTURE.astype(np.uint16) * 16 + 1000,
        PICTURE.astype(np.uint16) * 16 + 40_000,
        PICTURE.astype(np.uint16) + 8000,
        PICTURE.astype(np.int16) * 4 - 1000,
        (PICTURE.astype(np.int32) * 257 - 32768).astype(np.int16),
        (293 + PICTURE / 17).astype(np.float32),  # kelvin
    ],
)
def test_an_offset_is_taken_off(values):
    assert abs(as_pixels(values) - PICTURE.astype(int)).max() <= 20


def test_a_border_of_zeros_around_a_thermal_frame_is_missing_data():
    framed = np.pad(PICTURE.astype(np.uint16) * 4 + 29_000, 30)
    assert abs(as_pixels(framed)[30:-30, 30:-30] - PICTURE.astype(int)).max() <= 6


@pytest.mark.parametrize("gain", [16, 257, 1 / 255])
@pytest.mark.parametrize("frame", [PICTURE // 8, 200 + PICTURE // 16], ids=["dim", "pale"])
def test_a_dim_or_pale_frame_is_not_stretched_if_its_values_tell_their_range(frame, gain):
    np.testing.assert_array_equal(as_pixels(frame.astype(np.int64) * gain), frame)


@pytest.mark.parametrize(("floor", "span"), [(0, 1500), (29_000, 600)])
def test_an_object_that_enters_does_not_change_how_the_rest_looks(floor, span):
    empty = noisy(floor + PICTURE * (span / 255), 2).clip(0).astype(np.uint16)
    entered = empty.copy()
    entered[:6, :10] = noisy(np.full((6, 10), floor + 1.35 * span), 5)
    before, after = as_pixels(empty), as_pixels(entered)
    assert abs(before[6:] - after[6:].astype(int)).max() <= 1
    assert np.ptp(before) > 80 and before.max() < after[:6, :10].min() < 255


@pytest.mark.parametrize(
    ("level", "sigma", "kind"),
    [(29_500, 0, "u2"), (29_500, 20, "u2"), (2000, 10, "u2"), (0.5, 0.002, "f4"), (25, 0.05, "f4")],
)
def test_a_blank_frame_stays_blank(level, sigma, kind):
    assert as_pixels(noisy(np.full((120, 160), level), sigma).astype(kind)).std() < 1


def test_a_small_object_on_a_blank_frame_is_not_taken_for_hot_pixels():
    values = noisy(np.full((400, 400), 29_000), 3)
    values[200:210, 200:210] += np.linspace(300, 400, 10)
    pixels = as_pixels(values.astype(np.uint16))
    assert pixels[205, 209] - 15 > pixels[205, 200] > pixels[0, 0] + 50


@given(
    arrays(
        st.sampled_from(["u2", "i1", "i8", "f2", "f4", "f8"]), array_shapes(min_dims=2, max_dims=2)
    )
)
@pytest.mark.filterwarnings("error")
def test_any_values_give_bytes_in_the_same_order(values):
    pixels = as_pixels(values)
    assert (pixels.dtype, pixels.shape) == (np.uint8, values.shape)
    known = values == values
    assert (np.diff(pixels[known][np.argsort(values[known])].astype(int)) >= 0).all()
