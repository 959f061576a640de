"""Which method tk-train chooses."""

from types import SimpleNamespace

import numpy as np
import pytest
from conftest import refused, tk

import texkit
from texkit.geometry.detections import Detections
from texkit.io.weights import NoWeights
from texkit.models.labelled import LabelledPhoto, TrainingSet
from texkit.models.validation import Validation
from texkit.workflows import contest


def validation(*aps):
    return Validation(None, np.array(aps), np.array(aps) * 0.7)


@pytest.mark.parametrize(
    ("alone", "together", "network", "objects", "winner", "fitted"),
    [
        ((1, 1), (1, 1), (1, 1), 20, "flawless", 2),
        ((1, 1), (0.5, 0.5), (0.4, 0.4), 20, "network", 2),  # it cannot tell its classes apart
        ((0.93, 0.93), (0.93, 0.93), (0.9, 0.9), 20, "cascade", 2),
        ((0.93, 0.93), (0.93, 0.93), (0.96, 0.96), 20, "network", 2),
        ((0.6, 1), (0.6, 1), (0.5, 0.5), 20, "network", 1),  # a lead that may be luck
        ((1, 1), (1, 1), (0.5, 0.5), 4, "network", 0),  # too few to tell
    ],
)
def test_the_cascade_must_be_good_and_level(
    monkeypatch, alone, together, network, objects, winner, fitted
):
    boxes = Detections.of(np.zeros((objects, 2)), 9, classes=np.arange(objects) % 2)
    data = TrainingSet(("a", "b"), [LabelledPhoto(None, (9, 9), boxes, held_out=True)])

    def fit(number, judge):
        judge(validation(alone[number]))
        return SimpleNamespace(first=None)

    monkeypatch.setattr(contest, "validate", lambda model, photos: model)
    race = contest.Contest(
        SimpleNamespace(data=data, fit=fit, combined=lambda firsts: validation(*together))
    )
    if race.cascade_is_flawless():
        assert winner == "flawless"
    else:
        assert winner == ("network" if race.network_leads(validation(*network)) else "cascade")
    assert len(race.fits) == fitted


def test_rigid_signs_get_the_cascade_and_it_says_so(here):
    assert "chose the cascade" in tk("train arrows/train.tsv -o m.zarr").err
    assert texkit.load("m.zarr").methods == ("cascade",)


def test_without_weights_the_default_is_the_cascade_and_the_network_is_refused(here, monkeypatch):
    def missing(*arguments):
        raise NoWeights("no pretrained weights: offline")

    monkeypatch.setattr("texkit.workflows.training.learned_bank", missing)
    line = "train arrows/test.tsv -q -o m.zarr"
    assert (
        tk(line).err
        == "tk-train: training the cascade, since there are no pretrained weights: offline"
    )
    assert refused(line, "--method", "network") == "tk-train: no pretrained weights: offline"
    assert "cascade" in refused(line, "--method", "network", "--trees", 3, status=2)
    assert "crops" in refused("train faces-few -q --method network", status=2)
