"""Jumps between modes that local moves do not connect.

A *sighting* is a few snapshots of the parts of one chain, taken while it made local moves only, so it describes one
mode. Coordinates on which sightings differ are grouped by affinity. A jump proposes parts for one group from a random
sighting, each coordinate from a random snapshot, and the Metropolis step of `switch.py` decides.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lowsnr.reference.mcmc import switch
from lowsnr.reference.mcmc.neighbours import Neighbours
from lowsnr.reference.mcmc.parts import APPROXIMATE
from lowsnr.reference.mcmc.switch import Target
from lowsnr.reference.numerics.compiler import compiled
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.pieces import PART

SNAPSHOTS = 8  # Of each sighting.
DISPUTED = (
    0.4  # Share of a coordinate's variance that lies between sightings. Independent snapshots give 1 / SNAPSHOTS.
)
MAX_DISPUTED, MAX_COUNTS = 512, 2**23  # These bound the time of a round of jumps, and their memory.
MAX_GROUP = 64  # The other members of a move are companions.


class Jumps(NamedTuple):
    columns: Array
    """The disputed coordinates, in an order in which each group is a run."""
    groups: Array
    """The start and the end of each run."""
    sightings: Array
    """Parts, by sighting, disputed coordinate and snapshot."""
    counts: Array
    """The number of snapshots, by disputed coordinate, part and sighting."""

    def cost(self) -> float:
        """Of a round of jumps, in single-site updates, fitted to timings."""
        sizes = np.diff(self.groups)
        return float(np.sum(20 + sizes * len(self.sightings) / 50 + sizes**2 / 2))


def learn(sightings: Array, kinds: int, neighbours: Neighbours) -> Jumps | None:
    """From parts by sighting, coordinate and snapshot. The prior has so many parts. None if the sightings agree."""
    from scipy.cluster import hierarchy  # Few problems need it, and it is slow to import.

    usual = np.median(sightings[:, :, -1], axis=0, keepdims=True).astype(sightings.dtype)
    shares = np.stack([(sightings > usual[..., None]).mean(axis=2), (sightings < usual[..., None]).mean(axis=2)])
    between, overall = shares.var(axis=1).sum(axis=0), shares.mean(axis=1)
    disputed = np.flatnonzero(between > DISPUTED * (overall * (1 - overall)).sum(axis=0))
    disputed = disputed[np.argsort(-between[disputed])[: min(MAX_DISPUTED, MAX_COUNTS // (kinds * len(sightings)))]]
    if len(disputed) < 2:
        return None
    affinity = np.zeros((len(disputed), len(neighbours.nearest)), np.float32)
    np.put_along_axis(affinity, neighbours.nearest[disputed], neighbours.affinity[disputed], axis=1)
    affinity = np.maximum(affinity[:, disputed], affinity[:, disputed].T)
    distances = affinity.max() - affinity[np.triu_indices(len(disputed), 1)]
    # No one threshold separates the groups on every design, so every node of the single-linkage tree is a group.
    root, nodes = hierarchy.to_tree(hierarchy.linkage(distances, "single"), rd=True)
    order = root.pre_order()
    places = np.argsort(order)
    starts = [(places[node.pre_order()].min(), node.count) for node in nodes if 1 < node.count <= MAX_GROUP]
    groups = np.array([(start, start + size) for start, size in starts])
    seen = np.ascontiguousarray(sightings[:, disputed[order]])
    sighting, coordinate, _ = np.ogrid[: len(seen), : len(disputed), :SNAPSHOTS]
    counts = np.zeros((len(disputed), kinds, len(seen)))
    np.add.at(counts, (coordinate, seen, sighting), 1)
    return Jumps(disputed[order], groups, seen, counts)


@compiled
def _chance(counts: Array, start: int, parts: Array, size: int, products: Array) -> float:
    """Up to a constant, the probability that these parts are proposed for a group."""
    products[:] = 1.0
    for a in range(size):
        matches = counts[start + a, parts[a]]
        for sighting in range(len(products)):
            products[sighting] *= matches[sighting]
    return products.sum()


@compiled
def run(
    target: Target, jumps: Jumps, chains: Array, state: Array, labels: Array, slopes: Array, rng: Generator, rounds: int
) -> None:
    """Tries so many jumps for each group, in each of the given chains."""
    chain, offered = switch.new_chain(len(state)), np.empty(MAX_GROUP, np.int64)
    members, proposed, sightings = chain.members, chain.proposed, jumps.sightings
    products = np.empty(len(sightings))
    approximate, part_of_piece = target.parts[:, APPROXIMATE].any(), target.table[:, PART].astype(np.int64)
    for c in chains:
        switch.load(chain, part_of_piece, state, labels, slopes, c)
        for attempt in range(rounds * len(jumps.groups)):
            start = jumps.groups[attempt % len(jumps.groups), 0]
            size = jumps.groups[attempt % len(jumps.groups), 1] - start
            sighting, same = int(rng.random() * len(sightings)), True
            for a in range(size):
                members[a] = jumps.columns[start + a]
                proposed[a] = chain.part_of[members[a]]
                offered[a] = sightings[sighting, start + a, int(rng.random() * SNAPSHOTS)]
                same &= offered[a] == proposed[a]
            back = 0.0 if same else _chance(jumps.counts, start, proposed, size, products)
            if back == 0:
                continue
            count = size
            if not approximate or rng.random() < 0.5:  # As in a block move.
                for a in range(size):
                    count = switch.add_companions(target, chain, count, members[a])
            switch.gather(target, chain, count)
            odds = _chance(jumps.counts, start, offered, size, products) / back
            threshold = switch.present_weight(target, chain, count, rng) + math.log(odds * rng.random())
            for a in range(size):
                proposed[a] = offered[a]
            switch.try_switch(target, chain, count, rng, threshold)
        switch.store(chain, target, state, labels, slopes, c)
