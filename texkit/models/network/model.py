"""A trained network detector, and how it searches a photo."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

from texkit.base.logistic import sigmoid
from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.features.resnet import ResNet
from texkit.features.resnet_quantise import array_shapes
from texkit.geometry.detections import Detections
from texkit.geometry.suppression import Suppression, vote
from texkit.geometry.warp import Mipmap
from texkit.models.network import head
from texkit.models.network.filtering import BLOCKS, STRIDE, filter_image, to_rgb
from texkit.models.network.head import CLASSES, OBJECT
from texkit.models.network.layers import Layers, Signal
from texkit.models.network.scales import Level, Piece, Scales
from texkit.scanning.levels import angles
from texkit.scanning.model import Model
from texkit.scanning.options import Options
from texkit.scanning.tiling import search_tiles

BATCH = 256  # boxes that pass the box head at once


@dataclass(frozen=True)
class Reading:
    """How the head's outputs become boxes and scores."""

    floor: float = 0.08  # the proposal head's chance from which a place proposes its box
    distinct: float = 0.65  # proposals with a higher IoU are merged before the box head
    proposal_share: float = 0.1  # of the proposal head, in the chances of object and class
    agreeing: float = 0.7  # the IoU from which a suppressed box has a say in the one that stays
    doubt: float = 0.75  # scales the chance of an object of a size that training did not show
    even: float = 0.4  # the chance that scores 0; none scores -1
    angle_step: float = 30.0  # degrees

    def __post_init__(self) -> None:
        shares = (
            self.floor,
            self.distinct,
            self.proposal_share,
            self.agreeing,
            self.doubt,
            self.even,
        )
        if not (all(0 < share < 1 for share in shares) and self.angle_step >= 1):
            raise ValueError("its settings for reading the head are out of range")


@dataclass(frozen=True)
class Maps:
    """What the proposal head makes of one tile."""

    features: Signal
    outputs: Array  # (rows, columns, outputs)


@dataclass(kw_only=True)
class Network(Model):
    kind: ClassVar[str] = "network"
    methods: ClassVar[tuple[str, ...]] = ("network",)
    window: ClassVar[None] = None
    brightens: ClassVar[bool] = True

    filters: dict[str, Array] = field(repr=False)  # the arrays of a ResNet
    head: dict[str, Array] = field(repr=False)  # the weights of each layer
    scales: Scales
    coloured: bool
    turns: int  # it has learned its objects at so many angles alike
    suppression: Suppression
    reading: Reading = Reading()

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def bank(self) -> ResNet:
        return ResNet(self.filters)

    @property
    def colour(self) -> bool:
        return self.coloured

    def is_sound(self) -> bool:
        shapes = head.layer_shapes(len(self.labels)).items()
        layers = {name: ((inputs + 1, outputs), "float32") for name, (inputs, outputs) in shapes}
        own = [
            {name: (array.shape, array.dtype.name) for name, array in arrays.items()}
            for arrays in (self.head, self.filters)
        ]
        return own == [layers, array_shapes(BLOCKS)] and self.turns >= 1

    def threshold(self, method: str) -> float:
        return 0.0

    def score(self, images: Array, method: str) -> Array:
        return self.score_classes(images, method).max(1)

    def score_classes(self, images: Array, method: str) -> Array:
        """The score of the best box of each class, or -1 if there is none."""
        scores = np.full((len(images), len(self.labels)), -1.0)
        for best, image in zip(scores, images, strict=True):
            found = self.detect(Mipmap(image), Options(weak=True), threads=False)
            np.maximum.at(best, found.classes, found.scores)
        return scores

    def evidence(self, image: Array, method: str) -> Array:
        """How far the proposal head takes each pixel for the middle of an object, on any level."""
        photo = Mipmap(image)
        evidence = np.zeros(image.shape[1:], np.float32)
        for level in filter(attrgetter("expected"), self.scales.levels(photo.size)):
            for piece in self.scales.pieces(photo.size, level.scale):
                maps = self._maps(piece.tile.cut(photo, len(image)))
                (x, columns), (y, rows) = piece.places(photo.size)
                chances = sigmoid(maps.outputs[..., OBJECT])[np.ix_(rows, columns)]
                evidence[np.ix_(y, x)] = np.maximum(evidence[np.ix_(y, x)], chances)
        return evidence

    def detect(self, photo: Mipmap, options: Options, threads: bool) -> Detections:
        reach = min(options.rotate, 180 / self.turns)
        pieces = [
            (piece, level)
            for level in self.scales.levels(photo.size, options.min_size, options.max_size)
            for angle, _ in angles(reach, self.reading.angle_step, isotropic=False)
            for piece in self.scales.pieces(photo.size, level.scale, angle)
        ]

        def search(task: tuple[Piece, Level]) -> Detections:
            piece, level = task
            found = self._on_piece(partial(self._find, piece), photo, piece)
            found = found[level.takes(found)]
            return found if level.expected else found.but(scores=found.scores * self.reading.doubt)

        found = Detections.join((imap if threads else map)(search, pieces)).clipped(photo.size)
        low, high = options.min_size or 0, options.max_size or np.inf
        found = self._merged(found)
        return found[(found.widths >= low) & (found.widths <= high)]

    def rescore(self, photo: Mipmap, found: Detections, method: str) -> Detections:
        """Each box passes the box head twice: to be framed, and to be judged."""
        judged = []
        poses = np.column_stack([self.scales.for_boxes(found), self._nearest_angles(found)])
        for scale, angle in np.unique(poses, axis=0).tolist():
            boxes = found[(poses == (scale, angle)).all(1)]
            for piece in self.scales.pieces(photo.size, scale, angle):
                local = piece.from_photo(boxes)
                if len(own := local[piece.holds(local)]):
                    judged.append(self._on_piece(partial(self._judge_twice, own), photo, piece))
        return self._merged(Detections.join(judged).clipped(photo.size))

    def _on_piece(
        self, search: Callable[[Maps], Detections], photo: Mipmap, piece: Piece
    ) -> Detections:
        """What `search` finds on a tile, as boxes on the photo."""

        def on_tile(planes: Array) -> Detections:
            return search(self._maps(planes))

        return search_tiles(on_tile, photo, [piece.tile], 3 if self.colour else 1, threads=False)

    def _find(self, piece: Piece, maps: Maps) -> Detections:
        found = self._judge(maps, self._propose(maps))
        return found[piece.holds(found, slack=STRIDE)]

    def _judge_twice(self, boxes: Detections, maps: Maps) -> Detections:
        return self._judge(maps, self._judge(maps, boxes))

    def _nearest_angles(self, boxes: Detections) -> Array:
        return np.rint(boxes.angles / self.reading.angle_step) * self.reading.angle_step

    def _maps(self, planes: Array) -> Maps:
        features, places = head.proposal_head(
            Layers(self.head), filter_image(self.bank, to_rgb(planes))
        )
        return Maps(features, places.value[0])

    def _propose(self, maps: Maps) -> Detections:
        """The distinct proposals. There is always one, so that any image has a score."""
        outputs = maps.outputs.reshape(-1, maps.outputs.shape[2])
        chances = sigmoid(outputs[:, OBJECT])
        places = np.union1d(np.flatnonzero(chances > self.reading.floor), chances.argmax())
        corners = head.proposed_boxes(places, maps.outputs.shape[1], outputs[places])
        boxes = Detections.from_corners(corners[:, :2], corners[:, 2:], scores=chances[places])
        return vote(boxes, Suppression(self.reading.distinct).groups(boxes), boxes.scores**2 + 1e-9)

    def _judge(self, maps: Maps, boxes: Detections) -> Detections:
        """The boxes after the box head, with their classes, and chances for scores."""
        net, corners = Layers(self.head), np.hstack([boxes.low, boxes.high])
        batches = np.split(corners, range(BATCH, len(corners), BATCH))
        second = np.vstack([head.box_head(net, maps.features, b).value for b in batches])
        x, y = (boxes.centres // STRIDE).clip(0, np.subtract(maps.outputs.shape[1::-1], 1)).T
        first = maps.outputs[y.astype(int), x.astype(int)]
        share = self.reading.proposal_share
        classes = head.softmax(share * first[:, CLASSES] + (1 - share) * second[:, CLASSES])
        chances = sigmoid(first[:, OBJECT]) ** share * sigmoid(second[:, OBJECT]) ** (1 - share)
        corners = head.at_least(head.refined_boxes(corners, second), 1)
        return Detections.from_corners(
            corners[:, :2],
            corners[:, 2:],
            scores=chances * classes.max(1),
            classes=classes.argmax(1),
        )

    def _merged(self, found: Detections) -> Detections:
        """One box for each object, best first, with scores in the place of chances."""
        groups = self.suppression.groups(found)
        say = (found.scores**3 + 1e-12) * (groups.iou > self.reading.agreeing)
        merged = vote(found, groups, say).best()
        return merged.but(scores=merged.scores / self.reading.even - 1)
