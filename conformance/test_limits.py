"""`limits` against integrals over the law of the field."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lowsnr.conformance import oracle
from lowsnr.conformance.cases import largest_variance
from lowsnr.conformance.common import allowance, checks, each, record_accuracy, refute
from lowsnr.conformance.priors import PRIORS, describe, halved, sent
from lowsnr.harness.claims import current
from lowsnr.harness.subject import Subject
from lowsnr.reference import Prior

NAMES = ("upsilon", "varsigma2", "tau2")


class Model(NamedTuple):
    prior: Prior
    truth: Prior
    d0: float
    eigenvalue: float

    def __str__(self) -> str:
        laws = f"prior {describe(self.prior)}, truth {describe(self.truth)}"
        return f"d0 = {self.d0:.9g}, eigenvalue = {self.eigenvalue:.9g}, {laws}"


@checks("limits")
def test_constants(subject, family):
    """The constants are those of Theorems 3.4 and 4.1, for a right or wrong prior and eigenvalues of each sign."""
    prior, rng = PRIORS[family].symmetric, current().rng()
    others = [PRIORS[other].symmetric for other in subject.families if other != family]
    models = []
    for truth in [prior, *[halved(prior)] * (family != "ising"), *others]:
        for sign in (0, 1, -1, 1) if truth is prior else (1, -1):
            d0 = float(np.exp(rng.uniform(np.log(0.1), np.log(1.6))))
            limit = min(0.9, d0 if sign > 0 else 1, 0.9 / largest_variance(prior, np.array([d0])))
            models.append(Model(prior, truth, d0, sign * limit * rng.uniform(0.5, 1)))
    each(subject, models, partial(_judge, subject))


def _judge(subject: Subject, model: Model) -> None:
    prior, truth, d0, eigenvalue = model
    observed = subject.ask("limits", (3,), prior=sent(prior), truth=sent(truth), d0=d0, eigenvalue=eigenvalue)
    expected = oracle.limits(*model)
    wrong = np.abs(observed - expected) > allowance(subject, expected)
    if wrong.any():
        k = wrong.argmax()
        patterns = {
            "the eigenvalue is ignored": oracle.limits(prior, truth, d0, 0),
            "the eigenvalue has the wrong sign": oracle.limits(prior, truth, d0, -eigenvalue),
            "the prior is taken for the true law": oracle.limits(prior, prior, d0, eigenvalue),
            "the prior and the true law are swapped": oracle.limits(truth, prior, d0, eigenvalue),
        }
        cause = next((text for text, answer in patterns.items() if np.isclose(observed[k], answer[k], 1e-5)), "")
        refute(NAMES[k], observed[k], expected[k], model, cause)
    record_accuracy(subject, float((np.abs(observed - expected) / np.maximum(1, expected)).max()))
