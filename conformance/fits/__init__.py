"""Judges a fit against the model that it states. `check_fit` is the public function; docs/fits.md is the manual."""

from typing import Any

__all__ = ["Judgement", "Malformed", "check_fit"]


def __getattr__(name: str) -> Any:
    """Loads the judges when they are first used, so that a run with no fit does not pay for them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lowsnr.conformance.fits import stored

    return getattr(stored, name)
