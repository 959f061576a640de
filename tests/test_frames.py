"""Videos, streams, animations and multi-page files."""

import os
import subprocess
from fractions import Fraction
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import samples
import tifffile
from conftest import refused, tk
from PIL import Image

from texkit.io.images import read_image, read_pages
from texkit.io.video import read_video

pytestmark = pytest.mark.usefixtures("here")
SCAN, SCORE = "scan v1/detector.zarr.zip", "score v1/detector.zarr.zip"
STEPS = [(k, k) for k in range(5)]


@cache
def frames():
    """An arrow that moves 25 pixels to the right in each of five frames."""
    rng, made = np.random.default_rng(0), []
    ground = samples.background(rng, (208, 160))
    for k in range(5):
        samples.paste_arrow(frame := ground.copy(), (20 + 25 * k, 50, 48, 48), rng)
        made.append(np.array(frame))
    return made


def steps(result):
    return [(int(row["frame"]), round((float(row["x"]) - 20) / 25)) for row in result.rows]


def encoding(target, pictures, form=None, codec="mpeg4", layout="yuv420p", turn=None, **options):
    """Write a video, pausing after each frame."""
    with av.open(target, "w", form, container_options=options) as container:
        height, width = pictures[0].shape[:2]
        video = container.add_stream(codec, 10, width=width, height=height, bit_rate=4_000_000)
        video.codec_context.pix_fmt, video.codec_context.thread_count = layout, 1
        if turn:
            video.set_display_rotation(**turn)
        for number, pixels in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else layout)
            frame.pts, frame.time_base = number, Fraction(1, 10)
            container.mux(video.encode(frame))
            yield
        container.mux(video.encode())


def encode(*arguments, **options):
    list(encoding(*arguments, **options))


def save_pages(name):
    first, *others = map(Image.fromarray, frames())
    first.save(name, save_all=True, append_images=others)


def test_video_rows_name_their_frame():
    encode("clip.mp4", frames())
    assert steps(tk(SCAN, "clip.mp4")) == steps(tk(SCAN, stdin="clip.mp4\n")) == STEPS
    assert [row["frame"] for row in tk(SCORE, "brick.png", "clip.mp4").rows] == ["", *"01234"]
    assert "got a video" in refused("crop clip.mp4")


@pytest.mark.parametrize("degrees", [90, 180, -90])
@pytest.mark.parametrize("hflip", [False, True])
def test_a_portrait_video_is_upright(degrees, hflip):
    # A player turns the frames anticlockwise by so many degrees, and then mirrors them.
    stored = [np.rot90(f[:, ::-1] if hflip else f, -degrees // 90).copy() for f in frames()]
    encode("clip.mov", stored, turn={"degrees": degrees, "hflip": hflip})
    assert abs(next(read_video("clip.mov", True)).pixels - frames()[0].astype(int)).mean() < 5


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("avi", {}),
        ("mkv", {}),
        ("webm", {"codec": "libvpx"}),
        ("webm", {"codec": "libvpx", "live": "1"}),
        ("mp4", {}),
        ("mp4", {"movflags": "faststart"}),
    ],
)
def test_a_video_cut_in_half_is_an_error(suffix, options):
    clip = Path(f"clip.{suffix}")
    encode(str(clip), frames() * 3, **options)
    assert len(list(read_video(str(clip), False))) == 15
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert f"{clip}: the video is cut off" in refused(SCAN, clip)
    assert "skipped 1 of 2" in tk(SCAN, clip, "brick.png", "--skip-bad").err


STREAMS = {
    "nut": {"codec": "rawvideo", "layout": "rgb24"},
    "yuv4mpegpipe": {"codec": "rawvideo"},
    "matroska": {},
    "mpegts": {},
    "avi": {"codec": "mjpeg", "layout": "yuvj420p"},
    "mjpeg": {"codec": "mjpeg", "layout": "yuvj420p"},
    "image2pipe": {"codec": "ppm", "layout": "rgb24"},
    "h264": {"codec": "h264"},
    "mp4": {"movflags": "frag_keyframe+empty_moov"},
}


@pytest.mark.parametrize("form", STREAMS)
def test_a_stream_on_standard_input_is_scanned(form):
    chunks = []
    encode(SimpleNamespace(write=chunks.append), frames(), form, **STREAMS[form])
    result = tk(SCAN, stdin=b"".join(chunks))
    assert steps(result) == STEPS and {row["image"] for row in result.rows} == {"-"}
    assert "record it" in refused("show -o marked", stdin=result.raw)
    Path("saved.mkv").write_bytes(b"".join(chunks))  # of unknown length, which is no fault
    assert len(list(read_video("saved.mkv", False))) == 5


@pytest.mark.parametrize("form", ["nut", "yuv4mpegpipe"])
def test_each_frames_rows_come_before_the_next_frame_is_sent(form):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["timeout", "120", *f"tk-{SCAN} -j2".split()], **pipes) as scan:
        camera = SimpleNamespace(write=scan.stdin.write)
        sending = encoding(camera, frames(), form, flush_packets="1", **STREAMS[form])
        for number, _ in enumerate(sending):
            if number == 0:
                header = scan.stdout.readline().split()
            assert int(scan.stdout.readline().split(b"\t")[header.index(b"frame")]) == number
    assert scan.returncode == 0


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp"])
def test_every_page_gets_a_frame_however_the_file_is_named(suffix):
    os.mkdir("set")
    Image.fromarray(frames()[0]).save("set/a.png")
    save_pages(name := f"set/b.{suffix}")
    assert steps(tk(SCAN, name)) == STEPS
    scores = tk(SCORE, "set")
    assert [row["frame"] for row in scores.rows] == ["", *"01234"]
    assert tk(SCORE, stdin=f"set/a.png\n{name}\n").raw == scores.raw
    assert "frame" not in tk(SCORE, "set/a.png").out
    (note,) = tk("crop", name).err.splitlines()
    assert f"{name}: has several frames; only the first" in note


def test_pages_that_come_after_the_header_have_their_numbers_in_their_names():
    save_pages("late.tif")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(f"tk-{SCAN} -j2".split(), **pipes) as scan:
        print("arrows/test/00.png", file=scan.stdin, flush=True)
        header = scan.stdout.readline()
        print("late.tif", file=scan.stdin)
        scan.stdin.close()
        late = [row for row in scan.stdout if row.startswith("late")]
    assert "frame" not in header
    assert [row.split("\t")[0] for row in late] == [f"late.tif#frame={k}" for k in range(5)]
    assert tk(SCAN, "late.tif#frame=3").out == header + late[3]
    assert "no frame 5" in refused(SCAN, "late.tif#frame=5")


def test_thumbnails_and_previews_are_not_frames():
    with tifffile.TiffWriter("a.tif") as file:
        file.write(frames()[0][::4, ::4], subfiletype=1)
        file.write(frames()[0])
    save_pages("b.mpo")
    os.rename("b.mpo", "b.jpg")
    assert [*tk(SCORE, "a.tif", "b.jpg").rows[0]] == ["image", "score"]
    np.testing.assert_array_equal(read_image("a.tif"), frames()[0])


def test_the_deep_frames_of_one_file_are_scaled_alike():
    bright = np.rint(frames()[0].mean(2) * 16).astype(np.uint16)
    tifffile.imwrite("stack.tif", np.stack([bright // 9, bright]))
    encode("clip.mkv", [bright, bright // 9], codec="ffv1", layout="gray16le")
    expected = [bright // 9 // 16, bright // 16]
    np.testing.assert_array_equal(list(read_pages("stack.tif")), expected)
    np.testing.assert_array_equal(read_image("stack.tif", page=0), expected[0])
    np.testing.assert_array_equal([f.pixels for f in read_video("clip.mkv", True)], expected[::-1])


@pytest.mark.parametrize(
    ("output", "video"),
    [("out", "out/clip.mp4"), *[(f"a.{s}",) * 2 for s in ("mp4", "mkv", "webm")]],
)
def test_boxes_are_drawn_on_their_frames_of_a_video(output, video):
    encode("clip.avi", [np.full((91, 121, 3), 128, np.uint8)] * 4, codec="ffv1")
    table = "image\tx\ty\tw\th\tframe\nclip.avi\t20\t20\t50\t50\t2\n"
    for _ in range(2):
        tk("show -o", output, stdin=table)
    drawn = list(read_video(video, True))
    assert [frame.time for frame in drawn] == pytest.approx([0, 0.1, 0.2, 0.3])
    assert [bool(np.ptp(frame.pixels[45, 15:25]) > 60) for frame in drawn] == [0, 0, 1, 0]
    assert "no frame 9" in refused("show -o", output, stdin=table.replace("\t2\n", "\t9\n"))
    assert "not be replaced" in refused("show -o clip.avi", stdin=table)


def test_boxes_on_pages_are_drawn_a_picture_a_page():
    save_pages("stack.tif")
    tk("show -o out", stdin=tk(SCAN, "stack.tif").raw)
    for k, frame in enumerate(frames()):
        changed = (read_image(f"out/stack_{k}.png") != frame).any(2)
        assert abs(changed[75].argmax() - (20 + 25 * k)) < 6
