"""The seconds that YOLO11n takes for a photo at 640 under ONNX Runtime, on all cores.

    python objects_yolo.py MODEL.onnx PHOTO...

The model is built from its YAML if the file is missing: speed does not depend on the weights.
Everything favours it: one class, no more padding than it needs, and no boxes to suppress.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnxruntime

SIDE, STRIDE = 640, 32
model, *photos = sys.argv[1:]

if not os.path.exists(model):
    os.environ["YOLO_OFFLINE"] = "true"
    import torch
    from ultralytics.nn.tasks import DetectionModel

    net = DetectionModel("yolo11n.yaml", nc=1, verbose=False).eval().fuse(verbose=False)
    net.model[-1].export, net.model[-1].dynamic, net.model[-1].format = True, True, "onnx"
    axes = {"image": {2: "height", 3: "width"}}
    example = (torch.zeros(1, 3, SIDE, SIDE),)
    torch.onnx.export(net, example, model, input_names=["image"], dynamic_axes=axes, dynamo=False)

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # a photo to each core is faster than all cores to one
session = onnxruntime.InferenceSession(model, options)
cv2.setNumThreads(1)


def scan(path: str) -> np.ndarray:
    image = cv2.imread(path)
    scale = SIDE / max(image.shape)
    image = cv2.resize(image, None, fx=scale, fy=scale)
    height, width, _ = image.shape
    image = cv2.copyMakeBorder(image, 0, -height % STRIDE, 0, -width % STRIDE, cv2.BORDER_CONSTANT)
    boxes = session.run(None, {"image": cv2.dnn.blobFromImage(image, 1 / 255, swapRB=True)})[0][0]
    return boxes[:, boxes[4] > 0.25]


with ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(scan, photos[:4]))
    start = time.perf_counter()
    list(pool.map(scan, photos))
    print((time.perf_counter() - start) / len(photos))
