import numpy as np
import pytest
from scipy import stats
from support import PRIORS

from lowsnr.reference import LowRank, Prior, designs
from lowsnr.reference.numerics.gram import Dense
from lowsnr.reference.numerics.krylov import extremes, respond

DESIGNS = {
    "sequence": designs.sequence(6, 0.5),
    "anova": designs.anova(6, 0.8),
    "planted": designs.planted(6, -1.3, 0.7),
    "singular": designs.planted(6, 0.7, 0.7),
    "gaussian": designs.white_noise(6, 30, 2.0, rng=0),
    "wide": designs.white_noise(6, 4, 2.0, rng=0),
    "signs": designs.white_noise(6, 30, 2.0, "rademacher", rng=0),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_field_has_the_law_of_a8(name):
    design, beta = DESIGNS[name], np.arange(6.0)
    gram = np.asarray(design.gram)
    noise = design.field(beta, np.eye(6)) - gram @ beta
    np.testing.assert_allclose(noise.T @ noise, gram, atol=1e-12)
    tempered = design.simulate(PRIORS["uniform"], beta, 3, gamma=0.25)
    np.testing.assert_allclose(np.asarray(tempered.gram), gram / 4, atol=1e-15)
    np.testing.assert_allclose(tempered.field, design.field(beta, np.random.default_rng(3).standard_normal(6)) / 4)


def test_grams_are_those_of_the_examples():
    rows = [np.eye(6)[i] + np.eye(6)[3 + j] for i in range(3) for j in range(3)] / np.sqrt(6)
    np.testing.assert_allclose(np.asarray(DESIGNS["anova"].gram), rows.T @ rows / 0.8, atol=1e-15)
    np.testing.assert_allclose(np.asarray(DESIGNS["sequence"].gram), 2 * np.eye(6))
    np.testing.assert_allclose(np.asarray(DESIGNS["planted"].gram), 0.7 * np.eye(6) + 1.3 / 5 * (1 - np.eye(6)))
    assert [design.d0 for design in DESIGNS.values()] == [2, 0.625, 0.7, 0.7, 0.5, 0.5, 0.5]


@pytest.mark.parametrize(("entries", "fourth"), [("gaussian", 3), ("rademacher", 1), ("uniform", 1.8)])
def test_white_noise_has_the_moments_of_its_entries(entries, fourth):
    rng, n = np.random.default_rng(0), 5
    grams = np.array([np.asarray(designs.white_noise(3, n, 1.0, entries, rng).gram) for _ in range(3000)]) - np.eye(3)
    for values, expected in (grams, 0), (grams**2, (1 + (fourth - 2) * np.eye(3)) / n):
        assert np.all(np.abs(values.mean(axis=0) - expected) <= 4.5 * values.std(axis=0) / np.sqrt(3000) + 1e-12)


def test_white_noise_streams_its_rows_and_takes_any_n():
    np.testing.assert_allclose(designs.white_noise(512, 5000, entries="rademacher", rng=0).gram.d, 1)
    np.testing.assert_allclose(np.asarray(designs.white_noise(4, 10**24, rng=0).gram), np.eye(4), atol=1e-10)


def test_each_spike_and_slab_row_has_its_own_rate():
    counts = designs.spike_and_slab((4000, 16), Prior.discrete([2]), 0.5, 0).sum(axis=1) / 2
    observed = np.bincount(np.minimum(counts, 9).astype(int))
    assert stats.chisquare(observed, 4000 * np.diff(stats.betabinom.cdf([*range(-1, 9), 16], 16, 1, 4))).pvalue > 1e-4


@pytest.mark.parametrize("p", [7, 400, 4500])
def test_both_forms_of_a_gram_agree_with_the_matrix(p):
    rng = np.random.default_rng(p)
    vectors, base, weights = rng.normal(size=(p, 2)), rng.uniform(9, 10, p), rng.random(p)
    factored, rows = LowRank(base, vectors, [0.3, -0.8]), slice(0, 400)
    coupling = vectors[rows] * [0.3, -0.8] @ vectors.T
    d = base[rows] - coupling.diagonal()
    np.fill_diagonal(coupling, 0)
    for gram in [factored, Dense(np.asarray(factored))] if p < 4096 else [factored]:
        np.testing.assert_allclose(gram.d[rows], d)
        np.testing.assert_allclose(gram.times(weights)[rows], d * weights[rows] - coupling @ weights, atol=1e-9)
        np.testing.assert_allclose(
            gram.scaled(2).times(np.array([weights, -weights]))[1], -2 * gram.times(weights), atol=1e-9
        )
        np.testing.assert_allclose(gram.squares(weights)[rows], coupling**2 @ weights)
        excess = gram.absolute_sums()[rows] / np.abs(coupling).sum(axis=1)
        assert 1 - 1e-12 < excess.min() <= excess.max() < (1 + 1e-12 if p < 4096 else 1.4)


def test_the_default_noise_variance_is_1():
    made = designs.sequence(2), designs.anova(2), designs.planted(2, 0), designs.white_noise(2, 9)
    assert [design.d0 for design in made] == [1, 0.5, 1, 1]


def test_conjugate_gradients_say_when_they_run_out_of_steps():
    values = np.geomspace(1e-12, 1, 3000)
    assert not respond(lambda v: (1 - values) * v, np.ones(3000), np.ones(3000), 1e-9)[1]


def test_lanczos_converges_at_both_ends():
    values = np.r_[-5, np.linspace(0, 1, 400)]
    for sign in (1, -1):
        found = extremes(lambda v, sign=sign: sign * values * v, 401, 1e-4)
        assert sorted([sign * found.low, sign * found.high]) == pytest.approx([-5, 1], abs=1e-3)


@pytest.mark.parametrize("p", [1, 5, 300])
def test_krylov_methods_agree_with_lapack(p):
    rng = np.random.default_rng(p)
    matrix, variance, rows = (
        rng.normal(size=(p, p)) / np.sqrt(10 * p),
        rng.random(p),
        rng.normal(size=(3, p)) * [[1], [0], [5]],
    )
    matrix += matrix.T
    values, vectors = np.linalg.eigh(matrix)
    found = extremes(matrix.__matmul__, p, 1e-8)
    assert (found.low, found.high, abs(found.top_vector @ vectors[:, -1])) == pytest.approx(
        (values[0], values[-1], 1), abs=1e-6
    )
    assert found.low - 1e-14 <= values[0] <= values[-1] <= found.high + 1e-14
    w, solved = respond(lambda x: x @ matrix, variance, rows, 1e-12)
    np.testing.assert_allclose(w.T, np.linalg.solve(np.eye(p) - matrix * variance, rows.T), atol=1e-9)
    assert solved
    np.testing.assert_allclose(respond(lambda x: x @ matrix, variance, rows[0], 1e-12)[0], w[0], atol=1e-12)
    assert not respond(lambda x: 3 * x, np.ones(p), rows, 1e-12)[1]
