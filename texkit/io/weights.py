"""The pretrained weights of the learned filter bank: from a file, the cache, or the hub."""

import hashlib
import logging
import os
from pathlib import Path

from texkit.base import progress
from texkit.base.errors import InputError
from texkit.base.types import Array
from texkit.features.resnet import ResNet

REPOSITORY = "timm/resnet18.a1_in1k"
FILE = "model.safetensors"
SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
VARIABLE = "TEXKIT_WEIGHTS"


class NoWeights(InputError):
    """The weights are not cached and cannot be downloaded. A tool may go on without them."""


def learned_bank(path: str | os.PathLike[str] | None = None, blocks: int = 6) -> ResNet:
    """The first `blocks` residual blocks of the pretrained network, as a filter bank."""
    return ResNet.quantise(read_weights(path), blocks)


def read_weights(path: str | os.PathLike[str] | None = None) -> dict[str, Array]:
    """timm's state dict: from `path`, or the file that $TEXKIT_WEIGHTS names, or the hub.

    A named file that is not the right one is an InputError, never NoWeights: the user meant it.
    """
    from safetensors.numpy import load

    path = path or os.environ.get(VARIABLE)
    return load(_named(path) if path else _cached() or _downloaded())


def _named(path: str | os.PathLike[str]) -> bytes:
    try:
        content = _verified(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if content is None:
        raise InputError(f"{path}: damaged, or not {FILE} of {REPOSITORY}")
    return content


def _cached() -> bytes | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(REPOSITORY, FILE)
    return _verified(path) if isinstance(path, str) else None


def _downloaded() -> bytes:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: object, **options: object) -> None:
            options |= {"desc": REPOSITORY, "disable": not progress.bars, "leave": False}
            super().__init__(*arguments, **options)

    def missing(cause: str) -> NoWeights:
        return NoWeights(
            f"no pretrained weights: {cause}; get {FILE} from https://huggingface.co/{REPOSITORY}"
            " and name it with --weights"
        )

    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)  # it would report each retry
    try:
        # Without a network this fails at once, where a download would retry for half a minute.
        get_hf_file_metadata(hf_hub_url(REPOSITORY, FILE))
        # Forced, because the cache may hold a damaged copy.
        content = _verified(hf_hub_download(REPOSITORY, FILE, force_download=True, tqdm_class=Bar))
    except Exception as error:  # the client passes on whatever its transports raise
        cause = error.__cause__ or error
        raise missing(f"the download failed ({type(cause).__name__})") from error
    finally:
        hub_log.setLevel(level)
    if content is None:
        raise missing("the download is damaged")
    return content


def _verified(path: str | os.PathLike[str]) -> bytes | None:
    content = Path(path).read_bytes()
    return content if hashlib.sha256(content).hexdigest() == SHA256 else None
