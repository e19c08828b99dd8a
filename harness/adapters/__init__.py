"""Adapters that put other packages behind the contract. Each is also an example of how to write one."""

from pathlib import Path
from typing import NamedTuple


class Adapter(NamedTuple):
    target: str
    needs: str


BUILT_IN = {
    "reference": Adapter(f"{__name__}.reference:Reference", "nothing but lowsnr"),
    "numpyro": Adapter(f"{__name__}.numpyro:NumPyro", "the extra lowsnr[numpyro]"),
    "pymc": Adapter(f"{__name__}.pymc:PyMC", "the extra lowsnr[pymc]"),
    "sklearn": Adapter(f"{__name__}.sklearn:Ridge", "the extra lowsnr[sklearn]"),
    "sparsevb": Adapter(f"{__name__}.sparsevb:SparseVB", "the extra lowsnr[sparsevb]"),
    "sparsevb-corrected": Adapter(f"{__name__}.sparsevb:Corrected", "the extra lowsnr[sparsevb]"),
    "truncnorm": Adapter(f"{__name__}.truncnorm:TruncNorm", "nothing but scipy"),
    "bglr": Adapter(str(Path(__file__).with_name("bglr.R")), "Rscript on PATH, with the R packages BGLR and jsonlite"),
}
