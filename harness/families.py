"""Which of the contract's families a prior belongs to."""

from lowsnr.harness.claims import Declined
from lowsnr.harness.contract import SHRINKAGE
from lowsnr.reference import Prior
from lowsnr.reference.numerics.kinds import Atom, Normal, Uniform

_ISING = {Atom(0.5, -1.0), Atom(0.5, 1.0)}


def family_of(prior: Prior) -> str:
    """The narrowest family that holds the prior, as docs/implementations.md defines them."""
    parts = prior.components
    if len(parts) == 1 and parts[0].kind in SHRINKAGE:
        return parts[0].kind
    if unknown := [part.kind for part in parts if not isinstance(part, Atom | Uniform | Normal)]:
        raise Declined(f"no family of priors has a {unknown[0]} component")
    if prior.discrete_only:
        return "ising" if set(parts) == _ISING else "discrete"
    slabs = [part for part in parts if isinstance(part, Normal) and part == Normal(part.weight, 0.0, part.sd)]
    if len(parts) == 1 and slabs:
        return "normal"
    if len(parts) == 1 and isinstance(parts[0], Uniform):
        return "uniform"
    if prior.atoms.tolist() == [0] and len(slabs) == len(parts) - 1:
        return "spike-normal" if len(slabs) == 1 else "normal-mixture"
    return "mixture"
