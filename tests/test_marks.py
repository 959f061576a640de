"""Boxes and captions on photos."""

import os
from itertools import combinations

import numpy as np
import pytest
from conftest import refused, tk
from PIL import ImageColor

import texkit
from texkit.geometry.boxes import Box
from texkit.io.images import read_image
from texkit.models.cascade.several import Cascades
from texkit.show.marks import ERRORS, captions


def shared_area(a, b):
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)


def test_a_lone_box_has_its_caption_on_top_of_it():
    box = Box(100, 100, 80, 60, 1.234, "bolt")
    ((text, _, (left, _, _, bottom)),) = captions((400, 300), [box], ["bolt"])
    assert (text, left, bottom) == ("bolt 1.23", 100, 100)
    assert captions((400, 300), [box._replace(confidence=0.8)], ["bolt"])[0].text == "bolt 80%"


@pytest.mark.parametrize("count", [12, 60, 400])
def test_in_a_crowd_no_caption_covers_another_or_hides_an_object(count):
    rng, labels = np.random.default_rng(count), ["platelet", "red cell"]
    boxes = [
        Box(*rng.uniform(0, 280, 2), 18, 18, rng.random(), labels[k % 2]) for k in range(count)
    ]
    placed = captions((300, 300), boxes, labels)
    assert len(placed) >= (12 if count < 100 else 2)
    assert all(0 <= edge <= 300 for caption in placed for edge in caption.place)
    assert not any(shared_area(a.place, b.place) for a, b in combinations(placed, 2))
    key = [caption for caption in placed if caption.text in labels]
    named = [caption for caption in placed if caption.text[:-5] in labels]
    assert len(named) == count or len(key) == 2  # every box's class can be told
    for caption in set(placed) - set(key):
        areas = [shared_area(caption.place, (b.x, b.y, b.x + 18, b.y + 18)) for b in boxes]
        assert max(areas) < 0.65 * 18 * 18


def test_mistakes_are_drawn_in_their_colours_and_sort_in_the_tables_order(here):
    errors = ["missed", "false", "wrong label: cat"] * 4
    names = [f"arrows/train/{k:02}.png" for k in range(12)][::-1]
    rows = [f"{n}\t60\t60\t50\t50\tdog\t{e}\n" for n, e in zip(names, errors, strict=True)]
    table = "image\tx\ty\tw\th\tlabel\terror\n" + "".join(rows)
    tk("show -o worst", stdin=table)
    drawn = sorted(name for name in os.listdir("worst") if name.endswith(".png"))
    assert [name[-6:] for name in drawn] == [name[-6:] for name in names]
    for name, error in zip(drawn, errors, strict=True):
        colour = ImageColor.getrgb(ERRORS[error.partition(":")[0]])
        assert (read_image(f"worst/{name}")[85, 57:63] == colour).all(1).any()
    tk("show -o worst --count 2", stdin=table)
    assert sorted(os.listdir("worst"))[1:] == ["001-11.png", "002-10.png"]


def test_a_detector_of_several_classes_is_drawn_a_row_a_class(here):
    one = texkit.load("v1/detector.zarr.zip")
    texkit.save(Cascades(members=(one, one), labels=("left", "$right$")), "two.zarr")
    tk("show two.zarr -o both.png")
    tk("show two.zarr --label left -o left.png")
    (height, width), single = read_image("both.png").shape[:2], read_image("left.png").shape
    assert abs(height - 2 * single[0]) <= 2 and width == single[1]
    assert "left, $right$" in refused("show two.zarr --label up -o up.png", status=2)
