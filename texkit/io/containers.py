"""Whether a video file is as long as it says. FFmpeg plays what is left of one that is cut off."""

import os
from typing import IO

MATROSKA = b"\x1a\x45\xdf\xa3"  # WebM too
SEGMENT = b"\x18\x53\x80\x67"
# What a segment holds: a seek head, padding, information, tracks, tags, and clusters of frames.
IN_SEGMENT = [
    bytes.fromhex(tag) for tag in "114d9b74 ec 1549a966 1654ae6b 1254c367 1f43b675".split()
]
MP4_BOXES = (b"ftyp", b"free", b"wide", b"moov", b"moof", b"mdat")
HEADER = 16  # bytes that hold any part's tag and size


def is_cut_off(stream: IO[bytes]) -> bool:
    """Whether one of the file's outermost parts ends beyond it. The stream is left at its start."""
    length = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    size_of = _matroska_size if stream.read(4) == MATROSKA else _avi_or_mp4_size
    position = 0
    while position + HEADER <= length:
        stream.seek(position)
        if not (size := size_of(stream.read(HEADER))):
            break
        position += size
    stream.seek(0)
    return position > length


def _avi_or_mp4_size(header: bytes) -> int | None:
    """The bytes in the part that starts so; None if unknown, as in what was written to a pipe."""
    if header.startswith(b"RIFF"):
        size = int.from_bytes(header[4:8], "little")
        return None if size in (0, 2**32 - 1) else 8 + size
    if header[4:8] in MP4_BOXES:
        size = int.from_bytes(header[:4])
        return int.from_bytes(header[8:16]) if size == 1 else size
    return None


def _matroska_size(header: bytes) -> int | None:
    """The bytes to the next part that has a size. A segment of unknown size is entered."""
    tag = next(filter(header.startswith, [MATROSKA, SEGMENT, *IN_SEGMENT]), None)
    if tag is None:
        return None
    # A size's leading zeros give its width, and all ones mean "unknown".
    width = 9 - header[len(tag)].bit_length()
    start, ones = len(tag) + width, (1 << 7 * width) - 1
    size = int.from_bytes(header[len(tag) : start]) & ones
    if size == ones:
        return start if tag == SEGMENT else None
    return start + size
