"""The head's layers, losses and optimiser, against their formulas."""

import numpy as np
import pytest
from scipy.ndimage import correlate, map_coordinates
from scipy.special import expit, log_softmax

from texkit.features.colour import to_planes
from texkit.geometry.detections import Detections
from texkit.models.network import gathering, head, losses
from texkit.models.network.filtering import Codes, to_rgb
from texkit.models.network.layers import Layers, Signal
from texkit.models.network.learner import Standardiser, View, initial_weights
from texkit.models.network.optimiser import orthogonalised
from texkit.models.network.targets import Targets


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noise(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def slope(function, at, direction, step=1e-5):
    return (function(at + step * direction) - function(at - step * direction)) / (2 * step)


@pytest.mark.parametrize("dilation, pad", [(1, True), (2, True), (1, False)])
def test_convolution_is_scipys(rng, dilation, pad):
    x, weights = noise(rng, 2, 6, 7, 3), noise(rng, 28, 2)
    ours = Layers({"layer": weights}).convolve("layer", Signal(x), dilation, pad).value
    for output in range(2):
        kernel = np.zeros((1, 2 * dilation + 1, 2 * dilation + 1, 3))
        kernel[:, ::dilation, ::dilation] = weights[:-1, output].reshape(3, 3, 3)
        plain = correlate(x, kernel, mode="constant")[..., 1] + weights[-1, output]
        assert np.allclose(ours[..., output], plain if pad else plain[:, 1:-1, 1:-1], atol=1e-5)


def test_a_small_region_is_interpolated_and_a_large_one_averaged(rng):
    features = noise(rng, 9, 12, 2)
    ours = gathering.gather_regions(features, np.array([[-1, 2.3, 2.5, 5.1]]), 4)[0]
    cells = (np.arange(4) + 0.5) / 4
    grid = np.meshgrid(2.3 + 2.8 * cells - 0.5, -1 + 3.5 * cells - 0.5, indexing="ij")
    plain = map_coordinates(features[..., 1], grid, order=1, mode="grid-constant")
    assert np.allclose(ours[..., 1], plain, atol=1e-5)
    stripes = np.tile(np.float32([0, 2]), (40, 20))[..., None]
    assert np.allclose(gathering.gather_regions(stripes, np.array([[4, 4, 36, 36]]), 8), 1)


def random_codes(rng, rows, columns):
    shapes = [(rows // k, columns // k, n) for k, n in ((1, 384), (2, 256), (4, 512))]
    return Codes(*(rng.integers(0, 60, shape, np.uint8) for shape in shapes))


def test_every_layer_has_the_gradient_that_differences_give(rng):
    codes, boxes = random_codes(rng, 8, 12), np.array([[5, 9, 40, 30], [-8, 3, 90, 70.0]])
    standardiser = Standardiser.of([View(codes, None)]).with_dropout(rng)
    weights = initial_weights(3, rng)
    pulls = noise(rng, 1, 8, 12, 8) / 8, noise(rng, 2, 8)

    def run(weights):
        net = Layers(standardiser.fold(weights), learning=True)
        features, places = head.proposal_head(net, codes)
        return net, (places, head.box_head(net, features, boxes))

    net, outputs = run(weights)
    for signal, pull in zip(outputs, pulls, strict=True):
        signal.receive(pull)
    gradients = standardiser.unfold(net.gradients())
    assert gradients.keys() == weights.keys()
    for name, gradient in gradients.items():

        def loss(matrix, name=name):
            _, outputs = run(weights | {name: matrix})
            return sum(np.vdot(s.value, pull) for s, pull in zip(outputs, pulls, strict=True))

        direction = (
            gradient / np.linalg.norm(gradient) + noise(rng, *gradient.shape) / gradient.size**0.5
        )
        measured = slope(loss, weights[name], direction, 2e-3)
        assert measured == pytest.approx(np.vdot(gradient, direction), rel=0.03), name


def plain_overlap(a, b):
    """IoU and GIoU."""

    def area(low, high):
        return (high - low).clip(0).prod(1)

    shared = area(np.maximum(a[:, :2], b[:, :2]), np.minimum(a[:, 2:], b[:, 2:]))
    hull = area(np.minimum(a[:, :2], b[:, :2]), np.maximum(a[:, 2:], b[:, 2:]))
    union = area(a[:, :2], a[:, 2:]) + area(b[:, :2], b[:, 2:]) - shared
    return shared / union, shared / union - (hull - union) / hull


def plain_entropy(logits, wanted):
    return -wanted * np.log(expit(logits)) - (1 - wanted) * np.log(expit(-logits))


def plain_class_loss(logits, classes):
    smoothed = np.eye(3)[classes] * (1 - losses.SMOOTHING) + losses.SMOOTHING / 3
    return -(smoothed * log_softmax(logits, 1)).sum(1)


@pytest.fixture
def targets():
    targets = Targets.background(128)
    objects = Detections.of(
        [(30, 40), (90, 50), (132, 100)], [(40, 30), (20, 60), (30, 30)], classes=[2, 1, 0]
    )
    targets.mark((0, 0), (128, 128), objects, Detections.of([(30, 105)], 30))
    return targets


def test_targets_mark_objects_and_leave_doubtful_places_out(targets):
    assert targets.count == pytest.approx(2, 1e-4)
    assert targets.heat[6, 11] == 1 and targets.classes[6, 11] == 1
    assert targets.boxes[6, 11].tolist() == [80, 20, 100, 80]
    assert not targets.weights[11:15, 2:6].any()  # ignored
    assert targets.weights[12, 15] == targets.heat[12, 15] == 0  # mostly out of view
    assert targets.weights[0, 0] == 1 and targets.heat[0, 0] == 0


def test_the_proposal_gradient_is_that_of_its_loss(rng, targets):
    rows, near = targets.at(), np.flatnonzero(targets.heat > losses.WARM)

    def loss(outputs):
        focal = plain_entropy(outputs[:, 0], rows.heat) * (expit(outputs[:, 0]) - rows.heat) ** 2
        boxes = head.proposed_boxes(near, 16, outputs[near])
        each = losses.PROPOSAL_GIOU_WEIGHT * (1 - plain_overlap(boxes, rows.boxes[near])[1])
        each += plain_class_loss(outputs[near, 5:], rows.classes[near])
        return rows.weights @ focal + rows.shares[near] @ each

    outputs = rng.normal(0, 0.5, (256, 8))
    gradient = losses.proposal_gradient(outputs, targets)
    for column in np.eye(8):
        direction = rng.standard_normal(outputs.shape) * column
        assert np.vdot(gradient, direction) == pytest.approx(slope(loss, outputs, direction), 1e-3)


def test_the_box_gradient_is_that_of_its_loss(rng, targets):
    # Two on objects, one on background, and one on the ignored region.
    boxes = np.array([[12, 22, 47, 58], [78, 26, 99, 77], [60, 90, 90, 120], [20, 95, 40, 115.0]])
    true, outputs = np.array([[10, 25, 50, 55], [80, 20, 100, 80]]), rng.standard_normal((4, 8))
    fit = plain_overlap(head.refined_boxes(boxes, outputs)[:2], true)[0]
    quality = np.append((fit - losses.MISSED) / (losses.PERFECT - losses.MISSED), 0).clip(0, 1)

    def loss(outputs):
        giou = plain_overlap(head.refined_boxes(boxes, outputs)[:2], true)[1]
        each = losses.BOX_GIOU_WEIGHT * (1 - giou) + plain_class_loss(outputs[:2, 5:], [2, 1])
        entropy = plain_entropy(outputs[:3, 0], quality)
        return each.sum() / losses.ON_OBJECTS + losses.QUALITY_WEIGHT * entropy.sum()

    gradient = losses.box_gradient(outputs, boxes, targets)
    for column in np.eye(8):
        direction = rng.standard_normal(outputs.shape) * column
        assert np.vdot(gradient, direction) == pytest.approx(slope(loss, outputs, direction), 1e-3)


def test_muon_keeps_the_directions_and_evens_their_lengths(rng):
    matrix = noise(rng, 200, 64) * np.geomspace(1, 20, 64, dtype=np.float32)
    (ours,) = orthogonalised([matrix], 3.0)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    core = left.T @ ours @ right.T / 3
    assert np.allclose(core, np.diag(core.diagonal()), atol=0.01)
    assert core.diagonal().min() > 0.6 and core.diagonal().max() < 1.25


def test_planes_come_back_as_the_pixels_they_were(rng):
    pixels = rng.integers(0, 256, (1, 5, 7, 3), np.uint8)
    assert abs(to_rgb(to_planes(pixels, True)[0]).astype(int) - pixels[0]).max() <= 2
    assert np.array_equal(to_rgb(pixels[..., 0]), pixels[0][..., [0, 0, 0]])
