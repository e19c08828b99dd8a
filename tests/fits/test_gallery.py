"""Every faulty fit is refuted with a message that names the fault, and its twin passes the same problem."""

import pytest
from implementations.driver import SEED, outcomes

from fits.gallery import GALLERY

each_fault = pytest.mark.parametrize("name", GALLERY)


def outcome(implementation, where, seed):
    (found,) = outcomes(implementation, only=f"{where}]", seed=seed)
    return found


@each_fault
def test_the_fault_is_named(name):
    fault = GALLERY[name]
    found = outcome(fault.faulty, fault.where, SEED)
    assert found.verdict == "refuted", found.message
    assert fault.names in found.message.partition("stated model")[0]


def test_the_twins_pass():
    distinct = {(type(f.twin), str(vars(f.twin)), f.where): f for f in GALLERY.values()}
    for fault in distinct.values():
        found = outcome(fault.twin, fault.where, SEED)
        assert found.verdict == "holds", found.message


@pytest.mark.slow
@each_fault
def test_the_fault_is_caught_on_other_seeds(name):
    """A whole run counts, and its likeliest problem is tried first."""
    fault = GALLERY[name]
    for seed in range(SEED + 1, SEED + 3):
        if outcome(fault.faulty, fault.where, seed).verdict != "refuted":
            assert any(found.verdict == "refuted" for found in outcomes(fault.faulty, seed=seed)), seed
