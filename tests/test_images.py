"""Image files as people bring them."""

import os
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import tifffile
from conftest import refused, tk
from PIL import Image, ImageOps
from skimage import data

from texkit import InputError
from texkit.io.images import as_pixels, peek, read_image, read_pages, write_image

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
    tifffile.imwrite("b.tif", deep, compression="lzw", predictor=True)
    Path("a.ppm").write_bytes(b"P6 64 48 65535\n" + deep.astype(">u2").tobytes())
    assert [error(name, RGB) for name in ("a.png", "a.tif", "b.tif", "a.ppm")] == [0, 0, 0, 0]


OPAQUE = np.full_like(GREY, 255)
ODD_TIFFS = {
    "float64": (GREY / 255, {}, GREY),
    "float16": ((GREY / 255).astype("f2"), {}, GREY),
    "float RGB": ((RGB / 255).astype("f4"), {"photometric": "rgb"}, RGB),
    "planes": (np.moveaxis(RGB, 2, 0) * np.uint16(16), {"photometric": "rgb"}, RGB),
    "bands": (RGB * np.uint16(257), {"photometric": "minisblack", "planarconfig": "contig"}, RGB),
    "two channels": (np.dstack([GREY, ~GREY]), {"planarconfig": "contig"}, GREY),
    "two deep": (np.dstack([GREY, ~GREY]) * np.uint16(4), {"planarconfig": "contig"}, GREY),
    "deep alpha": (
        np.dstack([GREY, OPAQUE * (GREY > 99)]) * np.uint16(257),
        {"extrasamples": ["unassalpha"]},
        np.where(GREY > 99, GREY, 255),
    ),
    "white is zero": (~GREY * np.uint16(257), {"photometric": "miniswhite"}, GREY),
    "white is zero, 8 bits": (~GREY, {"photometric": "miniswhite"}, GREY),
    "deep CMYK": (np.dstack([~RGB, ~OPAQUE]) * np.uint16(257), {"photometric": "separated"}, RGB),
    "tiles": (GREY * np.uint32(16), {"tile": (16, 16), "bigtiff": True, "byteorder": ">"}, GREY),
    "turned": (np.rot90(GREY) * np.uint16(16), {"extratags": [(274, "H", 1, 6)]}, GREY),
}


@pytest.mark.parametrize("name", ODD_TIFFS)
def test_odd_tiffs_show_the_picture(name):
    values, options, expected = ODD_TIFFS[name]
    tifffile.imwrite("a.tif", values, **options)
    np.testing.assert_array_equal(read_image("a.tif"), expected)
    assert peek("a.tif") == ((64, 48), expected.ndim == 3)


@pytest.mark.parametrize("values", [GREY, GREY * np.uint16(16)], ids=["8 bits", "12 bits"])
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_a_tiff_that_is_cut_off_or_has_a_wrong_byte_is_read_or_named(values, compression, capfd):
    tifffile.imwrite("a.tif", np.stack([values] * 2), compression=compression)
    whole = Path("a.tif").read_bytes()
    for length in 4, 8, 60, len(whole) // 3, len(whole) * 2 // 3:
        Path("a.tif").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"a\.tif"):
            list(read_pages("a.tif"))
    assert capfd.readouterr().err == ""
    for place in range(4, 200):
        Path("a.tif").write_bytes(whole[:place] + bytes([whole[place] ^ 3]) + whole[place + 1 :])
        with suppress(InputError):
            assert read_image("a.tif").dtype == np.uint8


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "renamed.jpg"])
def test_a_phones_heic_is_read_upright(here, name):
    exif = Image.Exif()
    exif[274] = 6
    Path("phone").mkdir()
    heif = pillow_heif.from_pillow(Image.fromarray(np.rot90(RGB)))
    heif.save(f"phone/{name}", exif=exif.tobytes(), quality=95)
    assert error(f"phone/{name}", RGB) < 4 and peek(f"phone/{name}") == ((64, 48), True)
    assert len(tk(SCORE, "phone").rows) == 1


@pytest.mark.parametrize("tag", range(1, 9))
@pytest.mark.parametrize("pixels", [RGB, GREY], ids=["colour", "grey"])
def test_every_orientation_is_undone_as_pillow_does(tag, pixels):
    exif = Image.Exif()
    exif[274] = tag
    Image.fromarray(pixels).save("a.png", exif=exif)
    with Image.open("a.png") as image:
        for read in read_image("a.png"), as_pixels(image):
            np.testing.assert_array_equal(read, ImageOps.exif_transpose(image))


def test_a_large_picture_is_the_same_in_strips(monkeypatch):
    Image.fromarray(np.dstack([RGB, GREY])).save("a.png")
    Image.fromarray(GREY * np.uint16(16)).save("b.png")
    whole = read_image("a.png")
    monkeypatch.setattr("texkit.io.raster.STRIP", 7 * 64)
    assert error("a.png", whole) == error("b.png", GREY) == 0


def test_paths_pillow_images_and_arrays_give_the_pixels_of_a_file():
    rgba = np.dstack([RGB, GREY])
    Image.fromarray(rgba).save("a.png")
    on_white = np.rint(255 - (255 - RGB) * (GREY[..., None] / 255))
    assert abs(read_image("a.png") - on_white).max() <= 1
    for image in "a.png", Path("a.png"), Image.fromarray(rgba), rgba, rgba / 255:
        np.testing.assert_array_equal(as_pixels(image), read_image("a.png"))
    np.testing.assert_array_equal(as_pixels(rgba[..., [2, 1, 0, 3]], bgr=True), read_image("a.png"))
    for image in RGB[..., ::-1], RGB[..., ::-1] * np.uint16(16):
        np.testing.assert_array_equal(as_pixels(image, bgr=True), RGB)
    for image in GREY[..., None], GREY.tolist(), Image.fromarray(GREY * np.uint16(4)):
        np.testing.assert_array_equal(as_pixels(image, bgr=True), GREY)
    np.testing.assert_array_equal(as_pixels(GREY > 99), 255 * (GREY > 99))
    for wrong in None, np.zeros((3, 9, 9)), np.zeros((0, 9)), np.zeros(9), "missing.png":
        with pytest.raises(InputError):
            as_pixels(wrong)


@pytest.mark.parametrize("suffix", "avif bmp gif jp2 jpg png ppm tif webp".split())
def test_a_written_picture_reads_back_and_may_be_written_again(suffix):
    for pixels in ~RGB, RGB:
        write_image(f"a.{suffix}", pixels)
    assert error(f"a.{suffix}", RGB) < 4


def test_what_a_search_leaves_out_is_counted_in_one_line(here):
    Path("trip").mkdir()
    for name in "a.MOV", "b.mov", "c.cr2", "notes.txt":
        Path("trip", name).write_text("something")
    assert "found none; left out 3 files" in refused(SCORE, "trip")
    Image.fromarray(GREY).save("trip/d.png")
    (note,) = tk(SCORE, "trip", "-q").err.splitlines()
    assert "trip: left out 3 files (1 .cr2, 2 .mov)" in note
    assert "save it as" in refused(SCORE, "trip/c.cr2")


@pytest.mark.parametrize("box", ["0,0,0,0", "5,5,-3,9", "500,0,9,9", "0,0,1e+09,9", "1.2.3,0,9,9"])
@pytest.mark.parametrize("line", [SCORE, "crop", "pyramid", "show"])
def test_a_patch_that_cannot_be_cut_is_named(here, line, box):
    assert f"brick.png#xywh={box}" in refused(line, f"brick.png#xywh={box}")


def test_an_ordinary_photo_loads_no_other_decoder():
    Image.fromarray(RGB).save("a.jpg")
    program = (
        "import sys; from texkit.io.sources import Source; Source('a.jpg').read()\n"
        "print(*{'av', 'imagecodecs', 'imageio', 'pillow_heif', 'scipy.ndimage', 'tifffile'}"
        " & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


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
    output = "out.tsv" if line.startswith(("scan", "score")) else "out.zip"
    assert "broken.png" in refused(line, "faces-few", "broken.png", "-o", output, "-q")
    assert not Path(output).exists()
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
