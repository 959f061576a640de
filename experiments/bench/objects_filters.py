"""timm's own responses to an image, under a Python that has timm. They replace it in its file.

python objects_filters.py IMAGE.npz
"""

import sys

import numpy as np
import timm
import torch

net = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True).eval()
del net.layer4[1]
image = np.load(sys.argv[1])["arr_0"] / 255
image = (image - net.pretrained_cfg["mean"]) / net.pretrained_cfg["std"]
with torch.no_grad():
    _, *stages = net(torch.tensor(image).float().permute(2, 0, 1)[None])
np.savez(sys.argv[1], *(stage[0].permute(1, 2, 0).numpy() for stage in stages))
