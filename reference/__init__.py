"""A reference implementation of the model in Lee, Deb and Mukherjee, arXiv:2507.23285.

To read it with the paper: prior, problem, meanfield, constants, intervals. The sampler and `exact` are
two independent ways to the posterior itself.
"""

from lowsnr.reference import designs
from lowsnr.reference.constants import Limits, limits
from lowsnr.reference.diagnostics import Diagnosis, diagnose
from lowsnr.reference.exact import Law, moments, projection, states
from lowsnr.reference.intervals import Interval, credible_interval
from lowsnr.reference.meanfield import MeanField, mean_field
from lowsnr.reference.numerics.errors import NotConverged, TooLarge
from lowsnr.reference.numerics.gram import LowRank
from lowsnr.reference.prior import Prior
from lowsnr.reference.problem import Problem
from lowsnr.reference.sampler import sample

__all__ = [
    "Diagnosis",
    "Interval",
    "Law",
    "Limits",
    "LowRank",
    "MeanField",
    "NotConverged",
    "Prior",
    "Problem",
    "TooLarge",
    "credible_interval",
    "designs",
    "diagnose",
    "limits",
    "mean_field",
    "moments",
    "projection",
    "sample",
    "states",
]
