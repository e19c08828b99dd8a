"""`interval` against the exact posterior and the paper's formula. Either one is a right answer.

Theorem 3.4 fixes the interval only up to terms that vanish. On these problems its forms differ from each other,
and from the exact interval, by a few times sd / p. An end must lie within their range, or as far again outside it.
"""

import math
from functools import partial

import numpy as np
from scipy.special import ndtri

from lowsnr.conformance import cases, oracle
from lowsnr.conformance.cases import Case
from lowsnr.conformance.common import allowance, checks, each, refute
from lowsnr.conformance.priors import PRIORS
from lowsnr.harness.claims import current, record
from lowsnr.harness.subject import Subject
from lowsnr.reference import projection


@checks("interval")
def test_theorem_3_4(subject, family):
    """The interval has the posterior mass asked for, for an eigenvalue of each sign and several levels."""
    prior, rng = PRIORS[family].symmetric, current().rng()
    for sign, d0, sigma2, levels in ((1, 1.25, 0.25, (0.95, 0.5)), (-1, 0.6, 4.0, (0.99, rng.uniform(0.7, 0.9)))):
        eigenvalue = sign * 0.7 / max(1, cases.largest_variance(prior, np.array([d0])))
        each(subject, [cases.planted(prior, d0, eigenvalue, sigma2, rng)], partial(_judge, subject, levels))


def _judge(subject: Subject, levels: tuple[float, ...], case: Case) -> None:
    q = case.directions[0]
    eigenvalue, fitted, raw = q @ case.coupling @ q, case.solution, oracle.tilt(case.prior, case.d, case.field)
    upsilon, law = q**2 @ raw.variance, projection(case.exact, q, 1e-6)
    centre, explicit = q @ fitted.mean, q @ raw.mean / (1 - eigenvalue * upsilon)
    sd, sd_at_solution = (math.sqrt(v / (1 - eigenvalue * v)) for v in (upsilon, q**2 @ fitted.variance))
    for level in levels:
        observed = subject.ask("interval", (2,), problem=case.sent, q=q, level=level)
        z = ndtri((1 + level) / 2) * np.array([-1, 1])
        exact = np.array([law.quantile((1 - level) / 2), law.quantile((1 + level) / 2)])
        right = np.array([exact, centre + z * sd, explicit + z * sd, centre + z * sd_at_solution])
        slack = np.ptp(right, axis=0) + 4 * sd / case.p + allowance(subject, exact)
        if np.any((observed < right.min(axis=0) - slack) | (observed > right.max(axis=0) + slack)):
            patterns = {
                "the variance matches the mean-field posterior's": centre + z * math.sqrt(upsilon),
                "the eigenvalue has the wrong sign": centre + z * math.sqrt(upsilon / (1 + eigenvalue * upsilon)),
                "the centre ignores the coupling": q @ raw.mean + z * sd,
                "the quantile is one-sided": centre + np.sign(z) * ndtri(level) * sd,
                "the level is taken as 0.95": centre + np.sign(z) * ndtri(0.975) * sd,
                "the variance is used as a standard deviation": centre + z * sd**2,
                "the ends are swapped": exact[::-1],
            }
            cause = next((text for text, ends in patterns.items() if np.all(np.abs(observed - ends) < slack)), "")
            what = f"the interval at level {level:.3g}, which holds {np.diff(law.cdf(observed))[0]:.4f}"
            refute(what, observed.round(6).tolist(), exact.round(6).tolist(), case, cause)
        reach = max((slack + np.ptp(right, axis=0)).max() / sd, current().evidence.get("detectable_sd", 0))
        error = max(np.abs(observed - exact).max() / sd, current().evidence.get("largest_error", 0))
        record(detectable_sd=reach, detectable=f"an end {reach:.2g} posterior sd off")
        record(largest_error=error, key=f"ends within {error:.1g} sd of exact")
