"""What the papers' figures plot."""

from pathlib import Path

import numpy as np
import pytest
import samples

from texkit.features.colour import to_planes
from texkit.features.families import FAMILIES
from texkit.features.measurements import support
from texkit.features.pyramid import Transform
from texkit.io.store import Store
from texkit.models.rank.density import critical_values
from texkit.show import rank, texture
from texkit.workflows.records import read_record

equal = np.testing.assert_array_equal


def stored(kind):
    return read_record(Store(str(Path(__file__).parent / "format-1" / f"{kind}.zarr.zip")))


def images(axes):
    return [image.get_array() for image in axes.images]


@pytest.mark.parametrize("colour", [False, True])
def test_each_band_is_in_its_place(colour):
    planes = to_planes(np.array(samples.photos()[0])[None, :16, :24], colour)
    pyramids = Transform(2, 4, colour=colour)(planes)
    grid = np.reshape(texture.bands(pyramids, "name").axes, (-1, 2, 5))
    assert len(grid) == planes.shape[1]
    fine, coarse, low = (level[0] for level in pyramids.levels)
    for plane, (top, bottom) in enumerate(grid):
        high, *oriented = fine[5 * plane : 5 * plane + 5]
        equal([images(axes)[0] for axes in top], [*oriented, high])
        equal([images(axes)[0] for axes in bottom[:4]], coarse[4 * plane : 4 * plane + 4])
        equal(images(bottom[4]), [low[plane]])
        assert [axes.get_title() for axes in top] == ["0°", "45°", "90°", "135°", "high-pass"]


def test_clusters_are_drawn_from_the_largest():
    model = stored("clusters")
    sizes, means = texture.clusters(model).axes[:2]
    populations = model.clusters.populations
    equal(sizes.lines[0].get_xydata(), list(enumerate(sorted(populations, reverse=True), 1)))
    largest = sorted(range(len(populations)), key=lambda k: -populations[k])[:60]
    equal(images(means), [model.clusters.means[largest, :-1].T])
    assert [label.get_text() for label in means.get_yticklabels()] == ["scale 0", "scale 1"]


def test_a_parzen_model_shows_an_even_sample_of_its_vectors():
    model = stored("parzen-model")
    assert len(model.vectors) == 2500
    equal(images(texture.vectors(model).axes[0]), [model.vectors[::21, :-1].T])


def test_the_histograms_are_the_rates_of_near_vectors():
    model = stored("texture-model")
    grid, rates = np.reshape(texture.histograms(model).axes, (3, 2)), model.hits / model.totals
    for side, own in enumerate((slice(200), slice(200, 300))):
        for vectors in 0, 1:
            values, edges, _ = grid[vectors, side].patches[0].get_data()
            np.testing.assert_allclose(values, 1e6 * rates[own, vectors])
            equal(edges[1:] - 0.5, np.arange(300)[own])
        shares = grid[2, side].lines[0].get_ydata()
        np.testing.assert_allclose(shares, rates[own, side] / rates[own].sum(1))


def test_the_three_most_salient_supports_of_each_family_lie_on_the_mean():
    ranking = stored("ranking")
    drawing = rank.salient(ranking.specs, ranking.densities, ranking.alpha, ranking.mean, None)
    columns = np.reshape(drawing.subfigs[0].axes, (3, -1)).T
    assert [column[0].get_title().split()[0] for column in columns] == list(FAMILIES)
    for family, column in enumerate(columns):
        for axes, row in zip(column, np.flatnonzero(ranking.specs[:, 0] == family), strict=False):
            mean, mask = images(axes)
            equal(mean, ranking.mean)
            equal(mask.filled(0), support(ranking.specs[row], ranking.window))
            assert f"#{row}, $t_α$ = {ranking.saliency[row]:.2f}" in axes.get_title()


def test_a_density_is_split_at_its_critical_value():
    model = stored("rank-model")
    (axes,) = rank.salient(model.specs, model.densities, 0.1, model.mean, 40).subfigs[1].axes
    density, critical = model.densities[40], critical_values(model.densities, 0.1)[40]
    equal(axes.lines[0].get_ydata(), [critical, critical])
    centres = np.linspace(-31 / 32, 31 / 32, 32)
    for bars, bins in zip(axes.containers, (density >= critical, density < critical), strict=True):
        assert bins.any()
        equal(bars.datavalues, density[bins])
        np.testing.assert_allclose([bar.get_center()[0] for bar in bars], centres[bins])
