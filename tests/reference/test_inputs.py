"""The inputs that people have, the mistakes that they make, and the size limits."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from support import spiked

from lowsnr.reference import (
    LowRank,
    Prior,
    Problem,
    credible_interval,
    designs,
    diagnose,
    limits,
    mean_field,
    projection,
    sample,
)

X = np.array([[1.0, 0, 2], [0, 1, 1], [2, 0, 0], [1, 1, 0]])
Y, Q, PRIOR = np.array([1.0, -2, 0, 3]), np.array([1.0, -1, 2]), Prior.uniform()
PROBLEM = Problem.from_data(X, Y, PRIOR, sigma2=4)


def answers(problem, q):
    interval, law = credible_interval(problem, q), projection(problem, q)
    numbers = [interval.low, interval.high, law.mean, diagnose(problem, q).r2]
    return np.r_[mean_field(problem).mean, sample(problem, 2, 0).ravel(), numbers]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "list": np.ndarray.tolist,
    "integer": lambda a: a.astype(np.int8),
    "float32": lambda a: a.astype(np.float32),
    "big-endian": lambda a: a.astype(">f8"),
    "column": lambda a: a.reshape(len(a), -1),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "read-only": read_only,
    "nothing masked": np.ma.array,
    "pandas": lambda a: (pd.Series if a.ndim == 1 else pd.DataFrame)(a),
    "nullable pandas": lambda a: pd.DataFrame(a).astype("Int64"),
    "sparse": lambda a: sparse.csr_matrix(a.reshape(len(a), -1).astype(np.int8)),
    "sparse array": lambda a: sparse.coo_array(a.reshape(len(a), -1)),
}


@pytest.fixture(scope="module")
def expected():
    return answers(PROBLEM, Q)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answer_and_is_left_alone(form, expected):
    given = design, y, q, gram, field = [FORMS[form](a.copy()) for a in (X, Y, Q, X.T @ X, X.T @ Y)]
    before = list(map(str, given))
    np.testing.assert_allclose(answers(Problem.from_data(design, y, PRIOR, 4), q), expected, atol=1e-9)
    scaled = Problem.from_statistics(gram, field, Prior.uniform(-0.25, 0.25))
    np.testing.assert_allclose(
        mean_field(scaled).mean, mean_field(Problem.from_data(X, Y, scaled.prior)).mean, atol=1e-9
    )
    assert list(map(str, given)) == before


@pytest.mark.parametrize(("n", "p"), [(4, 3), (701, 613)])
def test_a_problem_outlives_changes_to_its_inputs(n, p):
    rng, prior = np.random.default_rng(0), Prior.normal(0, 0.1)
    design, y = rng.normal(0.3, 1, (n, p)), rng.normal(size=n)
    gram, field, vectors, diagonal, strengths = (
        design.T @ design,
        design.T @ y,
        design.T.copy(),
        np.zeros(p),
        -np.ones(n),
    )
    frame, q = pd.DataFrame(design.copy(), copy=False), rng.normal(size=p)
    ridge = q @ np.linalg.solve(gram + 100 * np.eye(p), field)
    problems = [
        Problem.from_data(design, y, prior),
        Problem.from_data(frame, y, prior),
        Problem.from_statistics(gram, field, prior),
        Problem.from_statistics(LowRank(diagonal, vectors, strengths), field, prior),
    ]
    comparisons = [diagnose(problem, q).intervals for problem in problems]
    for array in (design, y, gram, field, vectors, diagonal, strengths, q):
        array += 3
    frame.iloc[:, :] = 1.0
    assert [sum(each.posterior) / 2 for each in comparisons] == pytest.approx([ridge] * 4)
    with pytest.raises(ValueError, match="read-only"):
        problems[0].field[0] = 1


def banded(p=60):
    distance = np.abs(np.subtract.outer(range(p), range(p)))
    return 1e5 * 0.9**distance * (distance <= 2)


@pytest.mark.parametrize("gram", [banded(), [[1, 9e3], [9e3, 1]], LowRank(9e3, designs.flat(9), [2e4])])
@pytest.mark.parametrize("slab", [Prior.normal(0, 0.02), Prior.normal(0, 0.02, low=0)])
def test_an_improper_posterior_is_refused(gram, slab):
    with pytest.raises(ValueError, match=r"there is no posterior.*clip its eigenvalues"):
        Problem.from_statistics(gram, np.ones(len(np.asarray(gram))), spiked(slab, 0.01))


@pytest.mark.parametrize("low_rank", [False, True])
def test_a_gram_is_refused_just_when_the_posterior_is_improper(low_rank):
    gram = LowRank(2, designs.flat(9), [6])  # Its least eigenvalue is -4.
    gram = gram if low_rank else np.asarray(gram)
    for prior in (Prior.normal(0, 0.499), Prior.normal(0, 9, -1, 1), Prior.discrete([-1, 1])):
        assert np.isfinite(mean_field(Problem.from_statistics(gram, np.ones(9), prior)).elbo)
    with pytest.raises(ValueError, match="there is no posterior"):
        Problem.from_statistics(
            gram, np.ones(9), Prior.mixture([(1, Prior.normal(0, 0.1)), (1e-9, Prior.normal(0, 0.501))])
        )


def test_a_singular_gram_is_not_refused_for_its_rounding():
    design = 1e6 * np.random.default_rng(0).normal(size=(5, 40))
    assert Problem.from_statistics(design.T @ design, np.zeros(40), Prior.normal(0, 1e3)).p == 40


def test_an_integer_q_is_that_coordinate():
    for index, q in zip((0, np.int64(1), -1), np.eye(3), strict=True):
        assert projection(PROBLEM, index).mean == projection(PROBLEM, q).mean


def test_wide_sparse_design_and_float32_gram():
    wide = mean_field(Problem.from_data(sparse.csc_array(X.T), Q, PRIOR)).mean
    np.testing.assert_allclose(wide, mean_field(Problem.from_data(X.T, Q, PRIOR)).mean)
    rounded = Problem.from_statistics([[1, 0.5], [0.5000001, 1]], [0, 0], PRIOR)
    assert np.asarray(rounded.gram)[0, 1] == np.asarray(rounded.gram)[1, 0] == pytest.approx(0.50000005, abs=1e-12)


def test_results_describe_themselves_and_can_be_pickled():
    interval, fit = credible_interval(PROBLEM, np.eye(3)), mean_field(PROBLEM)
    shown = {
        "Problem(p=3, prior=Prior(Uniform(": PROBLEM,
        "Problem(p=3, responses=2": Problem.from_data(X, np.c_[Y, Y], PRIOR),
        f"MeanField(mean=[{fit.mean[0]: .4f}": fit,
        "level=0.95, method='sampler', error=0.00": interval,
        "Law(mean=": projection(PROBLEM, Q),
        "Limits(upsilon=0.24918": limits(PRIOR, PRIOR, 1, 0.5),
        "Prior(Uniform(weight=1.0": PRIOR,
        "Tilt(mean=": PRIOR.tilt(1, [0.5]),
        "Assumption 2.1": diagnose(PROBLEM, Q),
        "Prior(Density(weight=1.0, low=0.0, high=1.0))": Prior.from_scipy(stats.beta(2, 2)),
        "LowRank(p=4, rank=2)": designs.anova(4).gram,
        "Dense(p=3)": PROBLEM.gram.compact,
    }
    for text, result in shown.items():
        assert text in repr(result) == repr(pickle.loads(pickle.dumps(result)))
        assert result in {result}
        assert not dataclasses.is_dataclass(result) or result.__dataclass_params__.frozen
    assert len(set(Prior.mixture([(1, PRIOR), (1, Prior.normal()), (1, Prior.discrete(0))]).components)) == 3
    assert pickle.loads(pickle.dumps(fit)).elbo == fit.elbo


def changed(array, index, value):
    array = array.astype(type(value))
    array[index] = value
    return array


NAMED = pd.DataFrame(X, columns=list("abc"))
MISTAKES = [
    (lambda: Problem.from_data(changed(X, (2, 1), np.nan), Y, PRIOR), r"X must be finite.*nan at index \[2, 1\]"),
    (lambda: Problem.from_data(sparse.csr_array(changed(X, (2, 1), np.inf)), Y, PRIOR), r"of X must be finite.*inf"),
    (lambda: Problem.from_data(X, changed(Y, 1, -np.inf), PRIOR), r"y must be finite.*-inf at index \[1\]"),
    (lambda: Problem.from_data(X, [1, None, 2, 3], PRIOR), "y must be finite.*nan"),
    (lambda: Problem.from_data(X, np.ma.masked_equal(Y, 0), PRIOR), "y has 1 masked"),
    (lambda: Problem.from_data(X + 1j, Y, PRIOR), "X must be an array of real numbers.*complex"),
    (lambda: Problem.from_data(X.astype(str), Y, PRIOR), "X must be an array of real numbers"),
    (
        lambda: Problem.from_data([[1, 2], [3]], Y, PRIOR),
        r"X must be an array of real numbers, got \[\[1, 2\], \[3\]\]",
    ),
    (lambda: Problem.from_data(Y, Y, PRIOR), r"X must be a matrix.*\(4,\)"),
    (lambda: Problem.from_data(X[:, :0], Y, PRIOR), r"X must be a matrix.*\(4, 0\)"),
    (lambda: Problem.from_data(X, Y[:3], PRIOR), r"y must have shape \(4,\).*got \(3,\)"),
    (
        lambda: Problem.from_data(NAMED, pd.Series(Y)[::-1], PRIOR),
        r"index of y, \[3, 2, 1, 0\], must equal the index of X",
    ),
    (lambda: Problem.from_data(X, Y, PRIOR, sigma2=0), "sigma2 must be a finite number greater than 0, got 0"),
    (lambda: Problem.from_data(X, Y, PRIOR, sigma2="1"), "sigma2 must be .* got '1'"),
    (lambda: Problem.from_data(X, Y, PRIOR, gamma=0), "gamma must be .* greater than 0, got 0"),
    (lambda: Problem.from_data(X, Y, PRIOR, gamma=np.nan), "gamma must be .* got nan"),
    (
        lambda: Problem.from_data(X, Y, Prior.discrete([2, 2])),
        "prior must have mass on more than one point.*degenerate",
    ),
    (lambda: Problem.from_data(X, Y, stats.uniform()), "prior must be a Prior"),
    (
        lambda: Problem.from_statistics([[1, 0.2], [0.20001, 1]], [0, 0], PRIOR),
        r"gram must be symmetric, got 0.2.* at \[0, 1\]",
    ),
    (lambda: Problem.from_statistics(changed(np.eye(20), (3, 17), 0.1), np.ones(20), PRIOR), "gram must be symmetric"),
    (lambda: Problem.from_statistics([[1, np.inf], [np.inf, 1]], [0, 0], PRIOR), "gram must be finite"),
    (lambda: Problem.from_statistics([[-1, 0], [0, 1]], [0, 0], PRIOR), "diagonal of gram must be finite, from 0.*-1"),
    (lambda: Problem.from_statistics(X, Y, PRIOR), r"gram must be a square matrix.*\(4, 3\)"),
    (lambda: Problem.from_statistics(np.eye(3), Y, PRIOR), r"field must have shape \(3,\)"),
    (lambda: Problem.from_statistics(NAMED.T @ NAMED, pd.Series(Q, list("cba")), PRIOR), "index of field"),
    (lambda: Problem.from_statistics((NAMED.T @ NAMED)[list("bac")], Q, PRIOR), "index of gram"),
    (lambda: LowRank([1, 1], np.ones((3, 1)), [0.1]), r"must have shapes.*got \(2,\), \(3, 1\) and \(1,\)"),
    (lambda: LowRank(1, np.ones((3, 2)), [0.1]), "must have shapes"),
    (lambda: LowRank(1, np.ones(3), [2]), "diagonal of the gram.*-1"),
    (lambda: LowRank(1, [0, np.nan], [2]), "vectors must be finite"),
    (lambda: Prior.uniform(1, 1), "high must be a finite number greater than 1, got 1"),
    (lambda: Prior.normal(sd=-1), "sd must be .* got -1"),
    (lambda: Prior.normal(low=2, high=1), "high must be .* greater than 2"),
    (lambda: Prior.discrete([0, 1], [-0.5, 1.5]), "weights must be finite, from 0.*-0.5"),
    (lambda: Prior.discrete([0, 1], [0, 0]), "weights must have a positive sum"),
    (lambda: Prior.discrete([0, 1], [1]), "points and weights.*2 and 1"),
    (lambda: Prior.discrete([]), "points and weights"),
    (lambda: Prior.mixture([(-1, PRIOR), (2, PRIOR)]), "weights must be finite, from 0.*-1"),
    (lambda: Prior.mixture([(PRIOR, 1)]), r"parts must be \(weight, Prior\) pairs"),
    (lambda: Prior.from_scipy(stats.expon()), r"bounded support, got \(0.0, inf\)"),
    (lambda: Prior.from_scipy(stats.beta), "one frozen scipy.stats law"),
    (lambda: PRIOR.tilt(-1, 0), "d must be finite, from 0.*-1"),
    (lambda: PRIOR.tilt([1, 2], [1, 2, 3]), r"d and theta must broadcast, got shapes \(2,\) and \(3,\)"),
    (lambda: credible_interval(PROBLEM, Q, level=95), "level must be .* greater than 0 and less than 1, got 95"),
    (lambda: credible_interval(PROBLEM, Q, method="mcmc"), "method must be one of auto, clt.*'mcmc'"),
    (lambda: credible_interval(PROBLEM, np.ones((2, 3))), r"q must have shape \(3,\) or \(3, m\).*\(2, 3\)"),
    (lambda: credible_interval(PROBLEM, np.c_[Q, 0 * Q]), "q must have a nonzero entry"),
    (lambda: credible_interval(PROBLEM, [0, 1, 2]), "looks like indexes.*coordinates=.*pass floats"),
    (lambda: credible_interval(PROBLEM, np.array([0, 2])), "looks like indexes"),
    (lambda: credible_interval(Problem.from_data(X.T, Q, PRIOR), np.argsort(Y)), "looks like indexes"),
    (lambda: credible_interval(PROBLEM), "give either q"),
    (lambda: credible_interval(PROBLEM, Q, coordinates=[1]), "give either q"),
    (lambda: credible_interval(PROBLEM, coordinates=[]), "at least one coordinate"),
    (lambda: credible_interval(PROBLEM, coordinates=[0.0, 1.0]), "coordinates must hold indexes"),
    (lambda: credible_interval(PROBLEM, "a"), "have no names, got 'a'"),
    (lambda: credible_interval(Problem.from_data(NAMED, Y, PRIOR), ["a", "B"]), r"one of \['a', 'b', 'c'\], got 'B'"),
    (lambda: credible_interval(PROBLEM, Q, effort=0), "effort must be a whole number"),
    (lambda: projection(PROBLEM, range(3)), "q must be one vector"),
    (lambda: diagnose(PROBLEM, Q, level=95), "level must be"),
    (lambda: Prior.from_parameters([{"kind": "laplas", "weight": 1}]), "kind must be one of atom, .*'laplas'"),
    (
        lambda: Prior.from_parameters([{"kind": "atom", "weight": 1, "loc": 0}]),
        "has the keys kind, weight, at; got.*loc",
    ),
    (lambda: Prior.from_scipy(stats.beta(-1, 2)), "parameters invalid"),
    (lambda: credible_interval(PROBLEM, 3), "from 0 to 2, got 3"),
    (lambda: credible_interval(Problem.from_data(NAMED, Y, PRIOR), pd.Series(Q, list("bac"))), "index of q"),
    (lambda: projection(PROBLEM, np.eye(3)), "q must be one vector"),
    (lambda: sample(PROBLEM, 0), "draws must be a whole number of at least 1, got 0"),
    (lambda: sample(PROBLEM, 2.5), "draws must be a whole number"),
    (
        lambda: sample(Problem.from_data(X, np.c_[Y, Y], PRIOR), 5),
        "sample takes a problem with one response.* 2 columns",
    ),
    (lambda: limits(PRIOR, PRIOR, 0.1, 0.9), "eigenvalue must be at most d0 = 0.1.*0.9"),
    (
        lambda: limits(Prior.discrete([-1, 1]), Prior.discrete([0]), 4, 4),
        r"eigenvalue must be below 1 / \(gamma upsilon\)",
    ),
    (lambda: limits(PRIOR, None, 1, 0), "truth must be a Prior"),
    (lambda: limits(PRIOR, PRIOR, 1, 0).coverage(95), "level must be"),
    (lambda: designs.anova(5), "p must be even"),
    (lambda: designs.planted(5, 1.5), "eigenvalue must be from"),
    (lambda: designs.white_noise(2, 9, entries="cauchy"), "entries must be one of"),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES, ids=[message[:40] for _, message in MISTAKES])
def test_a_mistake_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


CAPPED = """
import resource
import numpy as np
from scipy import sparse, stats
from lowsnr.reference import *

ising, uniform = Prior.discrete([-1, 1]), Prior.uniform()
wide = Problem.from_data(np.ones((3, 200_000)) / 1e3, np.ones(3), uniform)
small = Problem.from_statistics(np.eye(40), np.ones(40), ising)
cold = LowRank(9, np.kron(np.eye(4), np.ones((100, 1))) / 10, [3] * 4)
mean_field(wide), sample(small, 1), projection(designs.anova(64).problem(ising, np.zeros(64)), 0)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
for request in (
    lambda: sample(small, 10**9),
    lambda: mean_field(small).sample(10**9),
    lambda: np.asarray(wide.gram),
    lambda: states(small),
    lambda: projection(Problem.from_statistics(cold, np.zeros(400), ising), np.ones(400)),
    lambda: moments(small),
    lambda: moments(wide),
    lambda: designs.white_noise(10**5, 10**9),
    lambda: Problem.from_data(sparse.eye(10**5), np.ones(10**5), uniform),
    lambda: Problem.from_statistics(np.broadcast_to(1.0, (10**5, 10**5)), np.ones(10**5), uniform),
    lambda: uniform.tilt(np.ones((10**5, 1)), np.ones(10**5)),
    lambda: Prior.from_scipy(stats.randint(0, 10**9)),
):
    try:
        request()
    except TooLarge as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_request_past_a_limit_is_refused_before_it_allocates():
    done = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, check=False)
    assert done.stdout.count("and the limit is") == CAPPED.count("lambda:"), done.stdout + done.stderr
