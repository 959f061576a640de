"""Picture files, page by page. Pillow decodes what it can decode in full, which is most."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from texkit.base.types import Size
from texkit.io.raster import GREY_MODES, Bitmap, Raster, from_pillow, is_sideways, orientation_of

MAX_PIXELS = 256_000_000
TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
ANIMATED = ("AVIF", "GIF", "PNG", "WEBP")  # a JPEG's or HEIC's further pictures are previews

if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit is lower than ours
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@contextmanager
def open_file(path: str) -> Iterator["PillowFile | TiffFile"]:
    with closing(TiffFile(path) if _is_tiff(path) else PillowFile(path)) as file:
        yield file


def _is_tiff(path: str) -> bool:
    if not path.lower().endswith((".tif", ".tiff")):
        return False
    with open(path, "rb") as stream:
        return stream.read(4) in TIFF_MAGIC


def _limit(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise ValueError("the picture has no area")
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError


class PillowFile:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self.image: Any = Image.open(path)
        except Image.UnidentifiedImageError:  # by content, since phones' HEIC is often named .jpg
            from pillow_heif import register_heif_opener

            register_heif_opener()
            self.image = Image.open(path)

    def close(self) -> None:
        self.image.close()

    @property
    def has_pages(self) -> bool:
        return self.image.format in ANIMATED and self.image.is_animated

    @property
    def count(self) -> int:
        return self.image.n_frames if self.has_pages else 1

    def header(self) -> tuple[Size, bool]:
        """The upright size of the first page, and whether it has colour channels."""
        image = self.image
        _limit(*image.size)
        if self._is_deep_colour:
            orientation, colour = self._early_orientation, not self._layout.startswith("LA")
        else:  # Pillow reports a TIFF's size upright already
            orientation = 1 if image.format == "TIFF" else orientation_of(image)
            colour = image.mode not in GREY_MODES
        return image.size[::-1] if is_sideways(orientation) else image.size, colour

    def depth(self, page: int) -> str | None:
        """The type of a page's values, if they are deep."""
        return self.image.mode if self.image.mode.startswith(("I", "F")) else None

    def decode(self, page: int) -> Raster | Bitmap:
        image = self.image
        _limit(*image.size)
        if self.has_pages:
            image.seek(page)
        elif self._is_deep_colour and image.format == "PNG":
            from imagecodecs import png_decode

            logging.getLogger("imagecodecs").setLevel(logging.ERROR)
            values = png_decode(Path(self.path).read_bytes())
            return Raster.of_channels(values, self._early_orientation)
        elif self._is_deep_colour:
            count, start = image.height * image.width * 3, image.tile[0].offset
            values = np.fromfile(self.path, ">u2", count, offset=start)
            return Raster(values.reshape(image.height, image.width, 3))
        return from_pillow(image)

    @property
    def _layout(self) -> str:
        layout = self.image.tile[0].args
        return layout if isinstance(layout, str) else layout[0]

    @property
    def _is_deep_colour(self) -> bool:
        """Of 16-bit colour Pillow keeps the high bytes, in which a 10-bit picture is black."""
        image = self.image
        if image.mode not in ("RGB", "RGBA") or not image.tile:
            return False
        if image.format == "PPM":
            return image.tile[0].codec_name == "ppm" and image.tile[0].args[1] > 255
        return image.format == "PNG" and ";16" in self._layout

    @property
    def _early_orientation(self) -> int:
        """As the header has it. A PNG's own `getexif` would decode the picture to look past it."""
        return Image.Image.getexif(self.image).get(ExifTags.Base.Orientation, 1)


class TiffFile:
    """tifffile tells what a page holds, and decodes the deep and the unusual ones."""

    def __init__(self, path: str) -> None:
        import tifffile

        logging.getLogger("tifffile").disabled = True  # what matters is raised
        self.path, self.file = path, tifffile.TiffFile(path)
        self._pillow: Image.Image | None = None
        if not self.file.pages:
            self.close()
            raise ValueError("the TIFF is cut off")

    def close(self) -> None:
        self.file.close()
        if self._pillow:
            self._pillow.close()

    def _pictures(self) -> Iterator[int]:
        """The numbers of the pages that are neither thumbnails nor masks."""
        pages: Any = self.file.pages
        return (k for k, page in enumerate(pages) if not (page.is_reduced or page.is_mask))

    @cached_property
    def _numbers(self) -> list[int]:
        numbers, file = list(self._pictures()) or [0], self.file
        # tifffile ends quietly at a link that leads out of the file.
        file.filehandle.seek(file.pages.next_page_offset or 0)
        link = file.filehandle.read(file.tiff.offsetsize)
        order: Any = "little" if file.byteorder == "<" else "big"
        if int.from_bytes(link, order) >= file.filehandle.size:
            raise ValueError(f"cut off after {len(numbers)} pages")
        return numbers

    def _page(self, page: int) -> Any:
        return self.file.pages[self._numbers[page] if page else next(self._pictures(), 0)]

    @cached_property
    def has_pages(self) -> bool:
        return len(list(islice(self._pictures(), 2))) > 1

    @property
    def count(self) -> int:
        return len(self._numbers)

    def header(self) -> tuple[Size, bool]:
        page = self._page(0)
        size = page.imagewidth, page.imagelength
        _limit(*size)
        sideways = is_sideways(page.tags.valueof("Orientation", 1))
        colour = _kind(page) == "PALETTE" or page.samplesperpixel > 2
        return size[::-1] if sideways else size, colour

    def depth(self, page: int) -> str | None:
        kind = str(self._page(page).dtype)
        return None if kind in ("uint8", "bool") else kind

    def decode(self, page: int) -> Raster | Bitmap:
        entry = self._page(page)
        _limit(entry.imagewidth, entry.imagelength)
        ends = np.add(entry.dataoffsets, entry.databytecounts)
        compressed = entry.compression != 1  # libtiff would print a complaint of its own
        if not len(ends) or (compressed and ends.max() > self.file.filehandle.size):
            raise ValueError("the TIFF is cut off")
        if not self.depth(page):
            try:
                self._pillow = self._pillow or Image.open(self.path)
                self._pillow.seek(entry.index)
                return from_pillow(self._pillow)
            except (
                Image.UnidentifiedImageError,
                SyntaxError,
            ):  # channels that Pillow does not know
                pass
        return _raster(entry)


def _kind(page: Any) -> str:
    """What the values mean. Where the file does not say, they are brightness."""
    return getattr(page.tags.valueof("PhotometricInterpretation"), "name", "MINISBLACK")


def _raster(page: Any) -> Raster:
    kind, orientation = _kind(page), page.tags.valueof("Orientation", 1)
    if kind not in ("MINISBLACK", "MINISWHITE", "RGB", "PALETTE", "SEPARATED", "CFA"):
        raise ValueError(f"{kind} images are not supported; save it as RGB")
    if page.dtype is None or page.dtype.kind == "c" or page.imagedepth > 1:
        raise ValueError("the TIFF holds no plain picture")
    # Channels come first or last, as the file keeps them in planes or not.
    planes, _, height, width, samples = page.shaped
    if len(page.dataoffsets) == 1 and page.compression != 1 and not page.is_tiled:
        values = next(page.segments())[0]  # one strip: `asarray` would hold the picture twice
    else:
        values = page.asarray(maxworkers=1, buffersize=1 << 24)
    values = np.reshape(values, (planes, height, width, samples))
    values = np.moveaxis(values[..., 0], 0, -1) if planes > 1 else values[0]
    if kind == "PALETTE":
        return Raster(page.colormap.T[values[..., 0]], orientation=orientation)
    if kind == "SEPARATED":
        paper = 1 - values / np.float32(1 if values.dtype.kind == "f" else np.iinfo(page.dtype).max)
        return Raster(paper[..., :3] * paper[..., 3:4], orientation=orientation)
    extras = [extra for extra in page.extrasamples if extra]  # those that are declared as alpha
    tones = values[..., :3] if values.shape[2] - len(extras) > 2 else values[..., 0]
    return Raster(tones, values[..., -1] if extras else None, orientation, kind == "MINISWHITE")
