"""The papers' formulas, written plainly. The benchmarks time some of them too."""

import numpy as np
from scipy.stats import rankdata


def near(a, b, thresholds):
    """Eq. 3.2, between a vector and each row of b."""
    return (abs(a - b) / (abs(a) + abs(b) + 1) <= thresholds).all(-1)


def cluster(vectors, thresholds):
    """§4.2.1 word for word. Returns the members of each cluster."""
    clusters = [[i] for i in range(len(vectors))]
    while True:
        before, i = len(clusters), 0
        while i < len(clusters):
            j = i + 1
            while j < len(clusters):
                a, b = (vectors[clusters[k]].mean(0, float) for k in (i, j))
                if near(a, b, thresholds):
                    clusters[i] += clusters.pop(j)
                else:
                    j += 1
            i += 1
        if before - len(clusters) < 0.01 * before:
            return clusters


def cluster_vectorised(vectors, thresholds):
    """The same, with each vector compared with all clusters at once. Returns means and counts."""
    means, counts = vectors, np.ones(len(vectors))
    while True:
        centres, sums, sizes = np.zeros_like(means), np.zeros(means.shape), np.zeros(len(means))
        m = 0
        for mean, count in zip(means, counts, strict=True):
            hits = np.flatnonzero(near(mean, centres[:m], thresholds))
            k, m = (hits[0], m) if len(hits) else (m, m + 1)
            sums[k] += count * mean.astype(float)
            sizes[k] += count
            centres[k] = sums[k] / sizes[k]
        if len(means) - m < 0.01 * len(means):
            return centres[:m], sizes[:m]
        means, counts = centres[:m], sizes[:m]


def count_near(means, vectors, thresholds):
    return np.array([near(mean, vectors, thresholds).sum() for mean in means])


def local_maxima(scores):
    """The (row, column) of each finite score that beats its earlier neighbours and ties or beats
    its later ones."""
    padded = np.pad(scores, 1, constant_values=-np.inf)
    return [
        (y, x)
        for y, x in np.argwhere(np.isfinite(scores)).tolist()
        if padded[y : y + 3, x : x + 3].argmax() == 4
    ]


def halves(image, spec):
    """The pixels of a ranklet's T and C."""
    kind, x, y, w, h = spec
    right, top = np.arange(w) >= w // 2, (np.arange(h) < h // 2)[:, None]
    mask = np.broadcast_to((right, top, right != top)[kind], (h, w))
    window = image[..., y : y + h, x : x + w]
    return window[..., mask], window[..., ~mask]


def ranklet(image, spec):
    t, c = halves(image.astype(int), spec)
    return np.sign(t[:, None] - c).mean()


def ranklets_by_rankdata(images, supports):
    """All three orientations of each support for all images, from one ranking of its pixels."""
    out = np.empty((3, len(supports), len(images)))
    for k, (x, y, w, h) in enumerate(supports):
        ranks = rankdata(images[:, y : y + h, x : x + w].reshape(len(images), -1), axis=1)
        n = w * h // 2
        for kind in range(3):
            t, _ = halves(ranks.reshape(-1, h, w), (kind, 0, 0, w, h))
            out[kind, k] = 2 * (t.sum(1) - n * (n + 1) / 2) / n**2 - 1
    return out.reshape(-1, len(images))
