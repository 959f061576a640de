"""The pretrained weights, and the filter bank made of them."""

import os
import pickle
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from numpy.lib.stride_tricks import sliding_window_view
from skimage import data

from texkit.base.errors import InputError
from texkit.features.resnet import ResNet
from texkit.io import weights as source


@pytest.fixture(scope="module")
def weights():
    return source.read_weights()


@pytest.fixture(scope="module")
def bank(weights):
    return ResNet.quantise(weights, 8)


@pytest.fixture(scope="module")
def content(weights):
    with open(try_to_load_from_cache(source.REPOSITORY, source.FILE), "rb") as file:
        return file.read()


def plain_resnet(weights, image):
    """ResNet-18 as He et al. define it, in floating point."""

    def windows(x, side, stride):
        padded = np.pad(x, [(side // 2, side // 2)] * 2 + [(0, 0)])
        return sliding_window_view(padded, (side, side), (0, 1))[::stride, ::stride]

    def layer(x, name, norm, stride=1):
        kernel = weights[f"{name}.weight"]
        y = np.tensordot(windows(x, kernel.shape[-1], stride), kernel, ((2, 3, 4), (1, 2, 3)))
        y = (y - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return y * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    x = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = windows(layer(x, "conv1", "bn1", 2).clip(0), 3, 2).max((3, 4))
    for stage in range(1, 5):
        for block in f"layer{stage}.0", f"layer{stage}.1":
            shrinks = stage > 1 and block.endswith("0")
            y = layer(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1).clip(0)
            if shrinks:
                x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            x = (x + layer(y, f"{block}.conv2", f"{block}.bn2")).clip(0)
        yield x


@pytest.mark.parametrize("shape", [(128, 160), (101, 67)])
def test_the_bank_agrees_with_plain_convolution(weights, bank, shape):
    image = data.astronaut()[::2, ::2][: shape[0], 40 : 40 + shape[1]]
    levels = bank.levels(image)
    assert [level.stride for level in levels] == [4, 8, 16, 32]
    for level, plain, error in zip(
        levels, plain_resnet(weights, image), (0.08, 0.12, 0.15, 0.3), strict=True
    ):
        assert level.responses.shape == plain.shape
        assert np.linalg.norm(level.responses - plain) < error * np.linalg.norm(plain)


def test_no_pair_of_products_overflows_sixteen_bits(bank):
    kernels = [array for name, array in bank.arrays.items() if name.endswith("weights")]
    assert len(kernels) == 20
    assert max(int(abs(kernel).max()) for kernel in kernels) * 255 * 2 < 2**15


def test_grey_is_colour_without_chroma_and_a_bank_pickles(bank):
    grey = data.camera()[:50, :70]
    copy = pickle.loads(pickle.dumps(bank))
    for ours, theirs in zip(bank.codes(grey), copy.codes(np.dstack([grey] * 3)), strict=True):
        assert np.array_equal(ours, theirs)
    assert [codes.shape[:2] for codes in bank.codes(grey[:1, :1])] == [(1, 1)] * 4


def test_a_named_file_is_checked(content, tmp_path, monkeypatch):
    path = tmp_path / "weights"
    with pytest.raises(InputError, match="weights: No such file"):
        source.read_weights(path)
    path.write_bytes(content)
    assert source.read_weights(path)["conv1.weight"].shape == (64, 3, 7, 7)
    path.write_bytes(content[:-1] + b"?")
    monkeypatch.setenv("TEXKIT_WEIGHTS", str(path))
    with pytest.raises(InputError, match="weights: damaged") as caught:
        source.read_weights()
    assert not isinstance(caught.value, source.NoWeights)


def test_a_damaged_download_is_never_used(content, tmp_path):
    served = [content[:-1] + b"?"]

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", '"tag"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(served[0])

        def log_message(self, *arguments):
            pass

    def attempt(offline):
        script = (
            "from texkit.io.weights import *\n"
            "try: print(len(read_weights()))\n"
            "except NoWeights as error: print(error)"
        )
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": str(offline),
            "no_proxy": "127.0.0.1",
        }
        done = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, text=True
        )
        assert not done.stderr
        return done.stdout

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            assert "the download is damaged" in attempt(offline=0)
            assert attempt(offline=1).startswith("no pretrained weights: the download failed")
            served[0] = content
            assert attempt(offline=0) == attempt(offline=1) == "122\n"
        finally:
            server.shutdown()
