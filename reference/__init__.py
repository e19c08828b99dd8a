"""A reference implementation of the model in Lee, Deb and Mukherjee, arXiv:2507.23285.

The files here follow the paper. Read them in this order:

    prior          the prior and its tilts          Definition 2.1
    problem        the posterior, and upsilon_p     (2.1), (2.2), Definition 3.2
    designs        designs and their data           Examples 2.1 to 2.3, Assumption 2.4
    meanfield      the fixed point and the ELBO     (2.6), (2.7), Lemma 2.1
    constants      the limiting variances           Theorems 3.4 and 4.1, (4.2)
    intervals      the two intervals                Section 4
    diagnostics    the hypotheses and error terms   Assumptions 2.1 to 2.3, Lemmas A.1 and A.2
    sampler        Markov chains for the posterior

The folders hold what these call: exact posterior laws, the sampler's moves, and the numerics.
"""

from lowsnr.reference import designs
from lowsnr.reference.constants import Limits, limits
from lowsnr.reference.diagnostics import Diagnosis, diagnose
from lowsnr.reference.exact import Law, moments, projection, states
from lowsnr.reference.intervals import Interval, credible_interval
from lowsnr.reference.mcmc.results import Chains, Summary
from lowsnr.reference.meanfield import MeanField, mean_field
from lowsnr.reference.numerics.errors import NotConverged, TooLarge
from lowsnr.reference.numerics.gram import LowRank
from lowsnr.reference.prior import Prior
from lowsnr.reference.problem import Problem
from lowsnr.reference.sampler import chains, sample, summary

__all__ = [
    "Chains", "Diagnosis", "Interval", "Law", "Limits", "LowRank", "MeanField", "NotConverged", "Prior", "Problem",
    "Summary", "TooLarge", "chains", "credible_interval", "designs", "diagnose", "limits", "mean_field", "moments",
    "projection", "sample", "states", "summary",
]  # fmt: skip
