"""One of anomalib's models on one inspection set, under a Python that has anomalib.

    python inspection_peer.py patchcore|padim SET RESULT.npz

Both use ResNet-18 on 256×256 images; PatchCore takes layer2 and layer3, and a coreset of 1%.
The models are called directly, which spares them the time that Lightning would add.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from anomalib.models import Padim, Patchcore
from PIL import Image
from torchvision.transforms.v2.functional import to_dtype, to_image

BATCH = 8
CORESET = 0.01

peer, folder, result = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
torch.manual_seed(0)
torch.set_grad_enabled(False)
if peer == "patchcore":
    module = Patchcore("resnet18", ("layer2", "layer3"), coreset_sampling_ratio=CORESET)
else:
    module = Padim("resnet18")


def read(paths: list[Path]) -> torch.Tensor:
    images = (to_dtype(to_image(Image.open(path).convert("RGB")), scale=True) for path in paths)
    return torch.stack([module.pre_processor.transform(image) for image in images])


start = time.perf_counter()
good = sorted(folder.glob("train/good/*"))
module.model.train()
module.model.feature_extractor.eval()
for first in range(0, len(good), BATCH):
    module.model(read(good[first : first + BATCH]))
module.fit()
training = time.perf_counter() - start

start = time.perf_counter()
tests = sorted(folder.glob("test/*/*"))
module.model.eval()
found = [module.model(read([path])) for path in tests]
scoring = (time.perf_counter() - start) / len(tests)

np.savez(
    result,
    names=[str(path) for path in tests],
    scores=[-float(each.pred_score) for each in found],
    maps=[each.anomaly_map.squeeze().numpy() for each in found],
    training=training,
    scoring=scoring,
)
