"""What a file's name says that it holds."""

import os

IMAGES = (
    "apng avif bmp gif heic heif jfif jp2 jpe jpeg jpg pbm pfm pgm png pnm ppm tif tiff webp"
).split()
PAGED = "apng avif gif png tif tiff webp".split()  # the images that may hold several pictures
VIDEOS = "3gp avi flv m2ts m4v mjpeg mkv mov mp4 mpeg mpg mts nut ts webm wmv y4m".split()
# Pictures that texkit does not read, and so must not pass over in silence.
OTHER_PICTURES = (
    "arw cr2 cr3 czi dcm dng exr fit fits hdr j2k jxl jxr mpo nd2 nef orf pcx pef psd raf rw2 srw "
    "svs tga"
).split()


def suffix_of(name: str) -> str:
    """In lower case, and without its dot."""
    return os.path.splitext(name)[1][1:].lower()


def is_image(name: str) -> bool:
    return suffix_of(name) in IMAGES


def is_video(name: str) -> bool:
    return suffix_of(name) in VIDEOS


def is_picture(name: str) -> bool:
    """Any kind of image or video, whether or not texkit reads it."""
    return is_image(name) or is_video(name) or suffix_of(name) in OTHER_PICTURES
