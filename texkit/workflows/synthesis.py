"""From samples of a texture to a new picture of it."""

from texkit.base.types import Size
from texkit.io.atomic import check_picture
from texkit.io.images import write_image
from texkit.io.inputs import Input
from texkit.io.mapping import map_images
from texkit.io.sources import Source, find_images
from texkit.models.texture.synthesis import synthesise


def make_texture(
    inputs: list[Input],
    output: str | None,
    *,
    size: Size | None,
    thresholds: list[float] | None,
    scales: int | None,
    draws: int,
    seed: int,
    skip_bad: bool,
) -> None:
    """Without a size, the picture is twice as wide and high as the first sample."""
    check_picture(output)
    samples = list(map_images(Source.read, find_images(inputs), skip_bad))
    height, width = samples[0].shape[:2]
    size = size or (2 * width, 2 * height)
    write_image(output, synthesise(samples, size, thresholds, scales, draws, seed))
