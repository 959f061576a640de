"""Whether a video file is as long as it says. FFmpeg plays what is left of one that is cut off."""

import os
from typing import IO

MATROSKA = b"\x1a\x45\xdf\xa3"  # WebM too
SEGMENT = b"\x18\x53\x80\x67"


def is_cut_off(stream: IO[bytes]) -> bool:
    """Whether one of the file's outermost parts ends beyond it. The stream is left at its start."""
    length = stream.seek(0, os.SEEK_END)
    position = 0
    while position < length:
        stream.seek(position)
        if not (size := _size(stream.read(16))):
            break
        position += size
    stream.seek(0)
    return position > length


def _size(header: bytes) -> int | None:
    """The bytes in the part that starts so; None if unknown, as in what was written to a pipe."""
    if len(header) < 16:
        return None
    if header.startswith(b"RIFF"):  # AVI
        size = int.from_bytes(header[4:8], "little")
        return None if size in (0, 2**32 - 1) else 8 + size
    if header.startswith((MATROSKA, SEGMENT)):
        # The leading zeros give the number's width, and all ones mean "unknown".
        width = 9 - header[4].bit_length()
        ones = (1 << 7 * width) - 1
        size = int.from_bytes(header[4 : 4 + width]) & ones
        return None if size == ones else 4 + width + size
    if header[4:8] in (b"ftyp", b"free", b"wide", b"moov", b"moof", b"mdat"):  # MP4
        size = int.from_bytes(header[:4])
        return int.from_bytes(header[8:16]) if size == 1 else size
    return None
