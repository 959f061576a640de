import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn import metrics

from texkit.geometry.boxes import Box, Photo
from texkit.metrics.curves import Curve, roc
from texkit.workflows.evaluation import evaluate

scores = st.lists(st.integers(0, 9), min_size=1, max_size=40)


@given(scores, scores)
def test_the_roc_equals_scikit_learn_with_ties(positives, negatives):
    labels = [1] * len(positives) + [0] * len(negatives)
    fpr, tpr, _ = metrics.roc_curve(labels, positives + negatives, drop_intermediate=False)
    curve = roc(positives, negatives)
    np.testing.assert_allclose([curve.fpr, curve.recall], [fpr, tpr])
    assert curve.auc() == pytest.approx(metrics.roc_auc_score(labels, positives + negatives))
    assert curve.recall_at(0.2) == tpr[fpr <= 0.2].max()
    assert roc(negatives, positives).eer() == pytest.approx(1 - curve.eer())


def test_figures_worked_by_hand():
    curve = Curve.of(np.arange(5.0)[::-1], np.array([1, 0, 1, 1, 0]), 4)
    assert curve.average_precision() == pytest.approx((1 + 0.75 + 0.75) / 4)
    assert (curve.recall_at_count(0), curve.recall_at_count(1), curve.break_even()) == (
        0.25,
        0.75,
        0.75,
    )
    assert roc([1, 3, 4, 5], [0, 0.5, 0.7, 2]).eer() == 0.25


@pytest.mark.parametrize("seed", range(4))
def test_precision_equals_pycocotools(seed):
    rng, truth, found, annotations, results = np.random.default_rng(seed), [], [], [], []
    for image in range(8):
        boxes = rng.uniform((0, 0, 20, 20), (80, 80, 50, 50), (5, 4))
        guesses = (np.tile(boxes, (2, 1)) + rng.normal(0, 4, (10, 4))).clip(1)
        truth.append(
            Photo(str(image), [Box(*box, ignore=bool(rng.random() < 0.2)) for box in boxes])
        )
        found.append(Photo(str(image), [Box(*box, rng.random()) for box in guesses]))
        common = {"image_id": image, "category_id": 1}
        annotations += [
            common | {"bbox": list(b[:4]), "area": b.w * b.h, "iscrowd": b.ignore}
            for b in truth[-1].boxes
        ]
        results += [common | {"bbox": list(b[:4]), "score": b.score} for b in found[-1].boxes]
    coco = COCO()
    annotations = [item | {"id": k} for k, item in enumerate(annotations, 1)]
    coco.dataset = {
        "info": {},
        "images": [{"id": k} for k in range(8)],
        "annotations": annotations,
        "categories": [{"id": 1}],
    }
    coco.createIndex()
    judge = COCOeval(coco, coco.loadRes(results), "bbox")
    judge.params.recThrs = np.linspace(0, 1, 20001)  # so many points make it the all-point AP
    judge.evaluate()
    judge.accumulate()
    (curve,) = evaluate(found, truth).curves.values()
    assert curve.average_precision() == pytest.approx(
        judge.eval["precision"][0, :, 0, 0, -1].mean(), abs=2e-4
    )
    assert curve.recall[-1] == pytest.approx(judge.eval["recall"][0, 0, 0, -1])
