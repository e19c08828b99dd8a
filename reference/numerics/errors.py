"""The two ways a valid request can be refused, and the size limit on arrays."""

MAX_NUMBERS = 2**29  # 4 GiB of float64
IMPROPER = "the posterior may be improper: under an unbounded prior the gram must be positive semidefinite"


class NotConverged(RuntimeError):
    """No answer of the promised accuracy was reached. The message gives the cause and a remedy."""


class TooLarge(ValueError):
    """The request is past a stated size limit. It is raised before the memory is allocated."""


def limit_size(what: str, numbers: float, limit: float = MAX_NUMBERS) -> None:
    if numbers > limit:
        raise TooLarge(f"{what} is too large: it takes {numbers:.3g} numbers, and the limit is {limit:.3g}")
