"""The two ways a valid request can be refused, and the size limit on arrays."""

MAX_NUMBERS = 2**29  # 4 GiB of float64
IMPROPER = (
    "the posterior is improper to within rounding: the gram is singular, and the prior too wide to make up for it"
)


class NotConverged(RuntimeError):
    """No answer of the promised accuracy was reached. The message gives the cause and a remedy."""


class TooLarge(ValueError):
    """The request is past a stated size limit. It is raised before the memory is allocated."""


ROUTE_FAILURES = (NotConverged, ArithmeticError, ValueError, MemoryError)
"""However one route to an answer fails, the next is tried. TooLarge and LinAlgError are ValueErrors."""


def limit_size(what: str, numbers: float, limit: float = MAX_NUMBERS) -> None:
    if numbers > limit:
        raise TooLarge(f"{what} is too large: it takes {numbers:.3g} numbers, and the limit is {limit:.3g}")
