"""texkit's network in PyTorch, with its filters trained too. Prints the seconds that this takes.

    python objects_tuned.py FOLDER STEPS

The folder has two views for each step, and `head.npz`, which is replaced; `filters.npz` is added.
The recipe is the usual one: AdamW with one cycle, a lower rate for the pretrained layers, frozen
batch statistics, and bfloat16 where the processor has it.
"""

import sys
import time

import numpy as np
import timm
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou, generalized_box_iou_loss, roi_align

HEAD_RATE, FILTER_RATE = 3e-3, 3e-4
ON_OBJECTS, ELSEWHERE = 30, 24
OUTWARDS = torch.tensor([-1, -1, 1, 1])

folder, steps = sys.argv[1], int(sys.argv[2])
torch.manual_seed(0)
filters = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True).eval()
del filters.layer4[1]
filters.to(memory_format=torch.channels_last)
head = {k: torch.tensor(v, requires_grad=True) for k, v in np.load(f"{folder}/head.npz").items()}
mean, deviation = (255 * torch.tensor(filters.pretrained_cfg[key]) for key in ("mean", "std"))


def layer(name: str, x: Tensor, side: int = 1, **options: int) -> Tensor:
    kernel = head[name][:-1].reshape(side, side, x.shape[1], -1).permute(3, 2, 0, 1)
    return F.conv2d(x, kernel, head[name][-1], **options)


standards: dict[str, tuple[Tensor, Tensor]] = {}


def project(name: str, x: Tensor) -> Tensor:
    """Each channel is first centred and scaled, as the first views say."""
    if name not in standards:
        spreads, means = torch.std_mean(x.detach().float(), (0, 2, 3))
        standards[name] = means, 1 / (spreads + 0.3 * spreads.mean())
    means, gains = (values[:, None, None].to(x.dtype) for values in standards[name])
    return layer(name, (x - means) * gains)


def activate(x: Tensor) -> Tensor:
    return F.relu(x * torch.rsqrt(x.square().mean(1, keepdim=True) + 1e-3))


def spread(name: str, x: Tensor) -> Tensor:
    x = layer(name, activate(x))
    return F.pixel_shuffle(x.unflatten(1, (4, -1)).transpose(1, 2).flatten(1, 2), 2)


def proposal_head(images: Tensor) -> tuple[Tensor, Tensor]:
    _, first, second, third, fourth = filters(((images - mean) / deviation).permute(0, 3, 1, 2))
    x = project("coarse", fourth)
    x = x + layer("coarse.near", activate(x), 3, padding=1)
    x = project("middle", third) + spread("coarse.spread", x)
    x = x + layer("middle.near", activate(x), 3, padding=1)
    x = x + layer("middle.far", activate(x), 3, padding=2, dilation=2)
    fine = torch.cat([*(first[..., i::2, j::2] for i in (0, 1) for j in (0, 1)), second], 1)
    features = activate(project("fine", fine) + spread("middle.spread", x))
    return features, layer("place.out", activate(layer("place.mix", features)))


def box_head(features: Tensor, boxes: Tensor) -> Tensor:
    x = roi_align(features[None], [boxes + OUTWARDS * extents(boxes) / 6], 8, 1 / 8, aligned=True)
    x = activate(layer("region.second", activate(layer("region.first", x, 3)), 3))
    layout = layer("region.out", activate(layer("region.mix", x, 4)))
    return (layout + layer("pooled.out", x.mean((2, 3), keepdim=True))).flatten(1)


def extents(boxes: Tensor) -> Tensor:
    return (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)


def at_least(boxes: Tensor, side: float) -> Tensor:
    return boxes + OUTWARDS * (side - extents(boxes)).clamp(0) / 2


def object_loss(outputs: Tensor, boxes: Tensor, wanted: dict[str, Tensor], weight: float) -> Tensor:
    by_box = weight * wanted["trust"] * generalized_box_iou_loss(boxes, wanted["boxes"])
    options = {"reduction": "none", "label_smoothing": 0.05}
    return by_box + F.cross_entropy(outputs[:, 5:], wanted["classes"], **options)


def view_loss(features: Tensor, outputs: Tensor, wanted: dict[str, Tensor], count: float) -> Tensor:
    side = outputs.shape[1]
    outputs, heat = outputs.flatten(1).T, wanted["heat"]
    places = torch.cartesian_prod(*[torch.arange(side)] * 2).flip(1).repeat(1, 2)
    boxes = 8 * places + 4 + OUTWARDS * (24 * outputs[:, 1:5].clamp(-4, 4).exp() - 4)
    boxes, chances = at_least(boxes, 1), outputs[:, 0].sigmoid()
    entropy = F.binary_cross_entropy_with_logits(outputs[:, 0], heat, reduction="none")
    first = wanted["weights"] @ (entropy * (chances - heat) ** 2)
    first = first + wanted["shares"] @ object_loss(outputs, boxes, wanted, 2)

    alarms = chances.detach() ** 2 * (heat < 0.2) * (wanted["weights"] > 0)
    draws = (wanted["shares"], ON_OBJECTS), (alarms, ELSEWHERE)
    drawn = torch.cat([torch.multinomial(odds + 1e-9, n, True) for odds, n in draws])
    boxes = at_least(boxes.detach()[drawn], 4)
    errors = torch.randn_like(boxes) * 0.2 * torch.rand(len(boxes), 1)
    boxes = at_least(boxes + errors * extents(boxes), 4)
    x, y = ((boxes[:, :2] + boxes[:, 2:]) // 16).long().clamp(0, side - 1).T
    wanted = {name: values[y * side + x] for name, values in wanted.items()}
    outputs, counted = box_head(features, boxes), wanted["weights"] > 0
    refined = at_least(boxes + 0.1 * outputs[:, 1:5] * extents(boxes), 1)
    before, after = (box_iou(b.detach(), wanted["boxes"]).diagonal() for b in (boxes, refined))
    quality = ((after - 0.35) / 0.55).clamp(0, 1)
    entropy = F.binary_cross_entropy_with_logits(outputs[:, 0], quality, reduction="none")
    second = object_loss(outputs, refined, wanted, 3)[counted & (before > 0.35)].sum() / ON_OBJECTS
    return first / count + second + 0.1 * entropy[counted].sum()


groups = [{"params": list(head.values())}, {"params": filters.parameters()}]
optimiser = torch.optim.AdamW(groups, weight_decay=0.03, fused=True)
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [HEAD_RATE, FILTER_RATE], steps)
seconds, objects = 0.0, 0.0
for step in range(steps):
    views = [np.load(f"{folder}/view-{2 * step + k}.npz") for k in (0, 1)]
    truths = [{name: torch.tensor(array) for name, array in view.items()} for view in views]
    images = torch.stack([truth.pop("image") for truth in truths])
    truths = [{name: array.flatten(0, 1) for name, array in truth.items()} for truth in truths]
    objects += sum(float(truth["shares"].sum()) for truth in truths) / 2
    start = time.perf_counter()
    with torch.autocast("cpu", enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        features, outputs = proposal_head(images)
    each = zip(features.float(), outputs.float(), truths, strict=True)
    optimiser.zero_grad()
    sum(view_loss(*view, 1 + objects / (step + 1)) for view in each).backward()
    optimiser.step()
    schedule.step()
    seconds += time.perf_counter() - start

with torch.no_grad():
    for name, (means, gains) in standards.items():
        head[name][:-1] *= gains[:, None]
        head[name][-1] -= means @ head[name][:-1]
np.savez(f"{folder}/filters.npz", **{k: v.numpy() for k, v in filters.state_dict().items()})
np.savez(f"{folder}/head.npz", **{name: matrix.detach().numpy() for name, matrix in head.items()})
print(seconds)
