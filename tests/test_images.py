"""Image files as people bring them."""

import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import refused, tk
from PIL import Image
from skimage import data

from texkit.io.images import peek, read_image

RGB = data.coffee()[100:148, 200:264]
GREY = np.array(Image.fromarray(RGB).convert("L"))
SCORE = "score v1/detector.zarr.zip"


def error(path, expected):
    return abs(read_image(path).astype(int) - expected).mean()


def png(width, height, depth=8, kind=0, rows=b""):
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0)),
        (b"IDAT", zlib.compress(rows)),
        (b"IEND", b""),
    ]
    parts = (
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        for name, body in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


@pytest.mark.parametrize("suffix", ["jpg", "tif", "webp", "png"])
@pytest.mark.parametrize(("tag", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_orientation_is_applied(suffix, tag, turns):
    exif = Image.Exif()
    exif[274] = tag
    Image.fromarray(np.rot90(RGB, turns)).save(
        f"a.{suffix}", exif=exif, **({} if suffix == "tif" else {"quality": 98})
    )
    assert error(f"a.{suffix}", RGB) < 4
    assert peek(f"a.{suffix}") == ((64, 48), True)


@pytest.mark.parametrize("suffix", ["png", "pgm", "tif"])
@pytest.mark.parametrize("gain", [257, 256, 16, 4095 / 255, 4])
def test_deep_grey_equals_the_eight_bit_picture(suffix, gain):
    Image.fromarray(np.rint(GREY * float(gain)).astype(np.uint16)).save(f"a.{suffix}")
    assert error(f"a.{suffix}", GREY) == 0


@pytest.mark.parametrize("gain", [257, 16])
def test_deep_colour_equals_the_eight_bit_picture(gain):
    deep = RGB.astype(np.uint16) * gain
    Path("a.png").write_bytes(
        png(64, 48, 16, 2, b"".join(b"\0" + row.astype(">u2").tobytes() for row in deep))
    )
    tifffile.imwrite("a.tif", deep)
    tifffile.imwrite("b.tif", deep, compression="zlib")
    assert [error(name, RGB) for name in ("a.png", "a.tif", "b.tif")] == [0, 0, 0]


@pytest.mark.parametrize("top", [1, 255, 65535])
def test_floats_equal_the_eight_bit_picture(top):
    Image.fromarray((GREY / 255 * top).astype(np.float32)).save("a.tif")
    assert error("a.tif", GREY) == 0


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("CMYK", "jpg"), ("CMYK", "tif"), ("P", "png"), ("P", "gif"), ("RGBA", "png")],
)
def test_other_colour_modes_show_the_picture(mode, suffix):
    image = Image.fromarray(RGB)
    (image.quantize() if mode == "P" else image.convert(mode)).save(f"a.{suffix}")
    assert error(f"a.{suffix}", RGB) < 5


def test_transparency_shows_white_and_one_bit_is_black_and_white():
    Image.fromarray(np.dstack([RGB, np.zeros_like(GREY)])).save("clear.png")
    Image.fromarray(GREY > 128).save("bits.png")
    assert error("clear.png", 255) == error("bits.png", 255 * (GREY > 128)) == 0


@pytest.mark.parametrize("suffix", ["gif", "tif"])
def test_of_several_frames_the_first_is_read(suffix):
    Image.fromarray(GREY).save(
        f"a.{suffix}", save_all=True, append_images=[Image.fromarray(~GREY)] * 2
    )
    np.testing.assert_array_equal(read_image(f"a.{suffix}", colour=False), GREY)


def test_images_are_found_among_clutter_under_any_name(here):
    names = ["-dash.png", "IMG_1.JPG", "[é] b.png", "sub/z.Png", 'tab\there\nand "there".png']
    os.makedirs("my/sub")
    for name in names:
        Image.fromarray(GREY).save(f"my/{name}")
    for name in ".DS_Store", "._IMG_1.JPG", "Thumbs.db", "notes.txt", "meta.xml":
        Path("my", name).write_bytes(b"\0\5\26\7")
    os.symlink("..", "my/sub/loop")
    table = tk(SCORE, "my").raw
    assert tk(SCORE, stdin=table).raw == table  # names survive being read back
    assert table.count(b"my/") == 5 and "my/[é] b.png\t" in table.decode()
    listing = "\n".join(f"my/{name}" for name in ["", ".DS_Store", "Thumbs.db", "sub", *names[:4]])
    assert len(tk(SCORE, stdin=listing).rows) == 4
    os.chdir("my")
    assert tk("score ../v1/detector.zarr.zip -- -dash.png").rows[0]["image"] == "-dash.png"


@pytest.mark.parametrize("size", [0, 300])
@pytest.mark.parametrize(
    "line",
    [
        SCORE,
        "scan v1/detector.zarr.zip",
        "pyramid",
        "crop",
        "rank --size 8x8",
        "synth",
        "show",
        "train --copies 9",
    ],
)
def test_a_broken_image_is_named_or_skipped(here, line, size):
    Path("broken.png").write_bytes(Path("brick.png").read_bytes()[:size])
    assert "broken.png" in refused(line, "faces-few", "broken.png", "-o", "out.zip", "-q")
    assert not Path("out.zip").exists()
    assert "skipped 1 of 5" in tk(line, "faces-few", "broken.png", "--skip-bad").err


@pytest.mark.parametrize("side", [16_001, 60_000])
def test_an_image_past_the_limit_is_refused_from_its_header(side, recwarn):
    Path("huge.png").write_bytes(png(side, side))
    assert "256 megapixels" in refused("pyramid huge.png")


def test_an_empty_folder_is_named():
    os.mkdir("nothing")
    assert "nothing: expected images" in refused("train nothing")


def test_asking_for_more_windows_than_there_are():
    Image.fromarray(GREY[:28]).resize((66, 28)).save("small.png")
    result = tk("crop small.png --random 10000 --size 24x24")
    count = 43 * 5 + 41 * 3
    assert f"only {count}" in result.err and f"{count}x24x24" in tk("info", stdin=result.raw).out


def test_identical_examples_make_models(here):
    same = "faces-few/00.png\n" * 8
    for model in (
        tk("select", stdin=tk("rank --size 10x10", stdin=same).raw),
        tk("train --copies 9", stdin=same),
    ):
        face, other = tk("score - faces-few/00.png others-few/00.png", stdin=model.raw).rows
        assert float(face["score"]) > float(other["score"])
