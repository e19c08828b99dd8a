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
from lowsnr.reference.mcmc.switch import Chain, Target
from lowsnr.reference.numerics.compiler import compiled
from lowsnr.reference.numerics.inputs import Array
from lowsnr.reference.numerics.pieces import PART

SNAPSHOTS = 8  # Of each sighting.
DISPUTED = (
    0.4  # Share of a coordinate's variance that lies between sightings. Independent snapshots give 1 / SNAPSHOTS.
)
MAX_DISPUTED, MAX_COUNTS = 512, 2**23  # These bound the time of a jump, and their memory.
STRAY = (
    0.25  # Coordinates in a proposal, on average, that take any part. So a chain can leave a state that none has seen.
)
COMPANIONS = 24  # Twice as many as in a block move, since a jump changes more.
WHOLE_SHARE = 0.2  # Of the jumps move all the disputed coordinates at once.


class Jumps(NamedTuple):
    columns: Array
    """The disputed coordinates, in an order in which each group is a run."""
    groups: Array
    """The start and the end of each run. The last is the whole."""
    sightings: Array
    """Parts, by sighting, disputed coordinate and snapshot."""
    counts: Array
    """The number of snapshots, by disputed coordinate, part and sighting."""

    def cost(self) -> float:
        """Of one jump, in single-site updates, fitted to timings."""
        size = (1 - WHOLE_SHARE) * np.diff(self.groups).mean() + WHOLE_SHARE * len(self.columns)
        return float(50 + size * (2 + len(self.sightings) / 50))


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
    starts = [(places[node.pre_order()].min(), node.count) for node in nodes if node.count > 1]
    groups = np.array([(start, start + size) for start, size in starts])
    seen = np.ascontiguousarray(sightings[:, disputed[order]])
    sighting, coordinate, _ = np.ogrid[: len(seen), : len(disputed), :SNAPSHOTS]
    counts = np.zeros((len(disputed), kinds, len(seen)))
    np.add.at(counts, (coordinate, seen, sighting), 1)
    return Jumps(disputed[order], groups, seen, counts)


@compiled
def _chance(counts: Array, start: int, parts: Array, products: Array) -> float:
    """Up to a constant, the probability that these parts are proposed for the group that begins at `start`."""
    stray = STRAY / len(parts)
    seen, unseen = (1 - stray) / SNAPSHOTS, stray / counts.shape[1]
    products[:] = 1.0
    for a in range(len(parts)):
        part = parts[a]
        for sighting in range(len(products)):
            products[sighting] *= seen * counts[start + a, part, sighting] + unseen
    return products.sum()


@compiled
def _offer(jumps: Jumps, start: int, rng: Generator, offered: Array) -> None:
    sighting, stray = int(rng.random() * len(jumps.sightings)), STRAY / len(offered)
    for a in range(len(offered)):
        if rng.random() < stray:
            offered[a] = int(rng.random() * jumps.counts.shape[1])
        else:
            offered[a] = jumps.sightings[sighting, start + a, int(rng.random() * SNAPSHOTS)]


@compiled
def _list_members(target: Target, chain: Chain, columns: Array, offered: Array, companions: bool) -> tuple[int, int]:
    """Lists the columns whose part would change, and then companions. Returns the size of the block, and of all.

    The block is empty if it would not fit. The jump back would list the same members.
    """
    size = 0
    for a in range(len(columns)):
        if offered[a] != chain.part_of[columns[a]]:
            if size == switch.MAX_MEMBERS:
                return 0, 0
            chain.members[size] = columns[a]
            size += 1
    count = size
    for a in range(size if companions else 0):
        count = switch.add_companions(
            target, chain, count, chain.members[a], min(size + COMPANIONS, switch.MAX_MEMBERS)
        )
    return size, count


@compiled
def run(
    target: Target, jumps: Jumps, chains: Array, state: Array, labels: Array, slopes: Array, rng: Generator, times: int
) -> None:
    """Tries so many jumps in each of the given chains."""
    chain, products = switch.new_chain(len(state)), np.empty(len(jumps.sightings))
    all_present, all_offered = np.empty(len(jumps.columns), np.int64), np.empty(len(jumps.columns), np.int64)
    approximate, part_of_piece = target.parts[:, APPROXIMATE].any(), target.table[:, PART].astype(np.int64)
    for c in chains:
        switch.load(chain, part_of_piece, state, labels, slopes, c)
        for _ in range(times):
            group = len(jumps.groups) - 1 if rng.random() < WHOLE_SHARE else int(rng.random() * len(jumps.groups))
            start, end = jumps.groups[group, 0], jumps.groups[group, 1]
            columns, present, offered = jumps.columns[start:end], all_present[start:end], all_offered[start:end]
            _offer(jumps, start, rng, offered)
            size, count = _list_members(target, chain, columns, offered, switch.wants_companions(approximate, rng))
            if not size:
                continue
            for a in range(len(columns)):
                present[a] = chain.part_of[columns[a]]
            odds = _chance(jumps.counts, start, offered, products) / _chance(jumps.counts, start, present, products)
            switch.gather(target, chain, count)
            threshold = switch.present_weight(target, chain, count, rng) + math.log(odds * rng.random())
            changed = 0
            for a in range(len(columns)):
                if offered[a] != present[a]:
                    chain.proposed[changed] = offered[a]
                    changed += 1
            switch.try_switch(target, chain, count, rng, threshold)
        switch.store(chain, target, state, labels, slopes, c)
