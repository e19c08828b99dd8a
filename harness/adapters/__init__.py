"""Adapters that put other packages behind the contract. Each is also an example of how to write one."""

from pathlib import Path
from typing import NamedTuple

R_LOOP = Path(__file__).with_name("serve.R")
"""What an adapter in R sources. Every program under test finds this path in the variable LOWSNR_R."""


class Adapter(NamedTuple):
    target: str
    needs: str


def _in_r(name: str, package: str) -> Adapter:
    return Adapter(str(R_LOOP.with_name(f"{name}.R")), f"Rscript on PATH, with the R packages {package} and jsonlite")


BUILT_IN = {
    "reference": Adapter(f"{__name__}.reference:Reference", "nothing but lowsnr"),
    "numpyro": Adapter(f"{__name__}.numpyro:NumPyro", "the extra lowsnr[numpyro]"),
    "blackjax": Adapter(f"{__name__}.blackjax:BlackJAX", "the extra lowsnr[blackjax]"),
    "pymc": Adapter(f"{__name__}.pymc:PyMC", "the extra lowsnr[pymc]"),
    "sklearn": Adapter(f"{__name__}.sklearn:Ridge", "the extra lowsnr[sklearn]"),
    "numpyro-horseshoe": Adapter(f"{__name__}.numpyro_horseshoe:Horseshoe", "the extra lowsnr[numpyro]"),
    "pymc-horseshoe": Adapter(f"{__name__}.pymc_horseshoe:Horseshoe", "the extra lowsnr[pymc]"),
    "sklearn-bayesian-ridge": Adapter(f"{__name__}.sklearn_fits:BayesianRidge", "the extra lowsnr[sklearn]"),
    "sklearn-ard": Adapter(f"{__name__}.sklearn_fits:ARD", "the extra lowsnr[sklearn]"),
    "sparsevb": Adapter(f"{__name__}.sparsevb:SparseVB", "the extra lowsnr[sparsevb]"),
    "sparsevb-corrected": Adapter(f"{__name__}.sparsevb:Corrected", "the extra lowsnr[sparsevb]"),
    "truncnorm": Adapter(f"{__name__}.truncnorm:TruncNorm", "nothing but scipy"),
    "ashr": _in_r("ashr", "ashr"),
    "bglr": _in_r("bglr", "BGLR"),
    "bglr-brr": _in_r("bglr_brr", "BGLR"),
    "bglr-bayesc": _in_r("bglr_bayesc", "BGLR"),
    "bglr-bayesc-corrected": _in_r("bglr_bayesc_corrected", "BGLR"),
    "bglr-bl": _in_r("bglr_bl", "BGLR"),
    "mcmcpack": _in_r("mcmcpack", "MCMCpack"),
    "jags": _in_r("jags", "rjags"),
    "ldpred2": _in_r("ldpred2", "bigsnpr"),
    "susier": _in_r("susier", "susieR"),
}
