"""Judges stored draws. No fresh calls can be made, so later stretches of the chains stand in for them."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import stdtrit

from lowsnr.conformance.fits import answers, summaries
from lowsnr.conformance.fits.draws import Stretch, Trial, of_summary, state_of, with_draws
from lowsnr.conformance.fits.fit import Fit, Verdict
from lowsnr.conformance.fits.missing import completed
from lowsnr.conformance.fits.mixing import integrated_times, mixing
from lowsnr.conformance.fits.rounding import Rounding
from lowsnr.conformance.fits.scores import Pilot
from lowsnr.conformance.placement import BATCHES
from lowsnr.harness.claims import Inconclusive
from lowsnr.harness.sequential import Estimate

FALSE_ALARMS = 1e-4  # For one stored fit. Half is for the unknowns, and half for the summaries and the modes.
MODES_WORK = 1e7  # For the exact means, as `answers.MOST_WORK` counts it: under a second.
STRETCHES = 36  # A third of them screen. The other 24 leave a t-test little weaker than a normal one.
LEAST_IN_CHAIN = 4 * BATCHES  # Each half of a chain is cut into batches.
LEAST_DRAWS = 4 * STRETCHES * BATCHES // 3  # Stretches hold at least BATCHES draws, with room for what is cut off.
LEAST_EFFECTIVE = 4 * STRETCHES  # A stretch then spans four integrated times, and is all but independent of the next.


def judge_stored(fit: Fit, rng: Generator) -> list[Verdict]:
    total = fit.chains * fit.length
    if total < LEAST_DRAWS or fit.length < LEAST_IN_CHAIN:
        needed = f"{LEAST_DRAWS} in all, and {LEAST_IN_CHAIN} in each chain"
        raise Inconclusive(f"too few draws: it has {fit.chains} chain(s) of {fit.length}, and needs {needed}")
    mixed = mixing(fit.draws)
    parts = _cut(fit)
    screened = len(parts) // 3
    whole = _completed(fit, rng)
    pilot = _pilot(whole, rng)
    stretches = [Stretch(part, pilot, rng, whole=full) for part, full in zip(parts, _cut(whole), strict=True)]
    confirming = stretches[screened:]
    trial = Trial(stretches[:screened], confirming.__getitem__, FALSE_ALARMS / 2, rng, [len(confirming)], mixed.time)
    wrong = [number for number, stretch in enumerate(stretches) if stretch.impossible()]
    if wrong and (not mixed.disagreement or len({number % fit.chains for number in wrong}) == fit.chains):
        return trial.explained([trial.of_impossible(name, stretches) for name in stretches[0].unknowns])
    if mixed.disagreement:
        raise Inconclusive(f"{mixed.disagreement}. Run them for longer, with more warm-up")
    if total / mixed.time < LEAST_EFFECTIVE:
        raise Inconclusive(
            f"too few draws: a typical unknown has {total / mixed.time:.0f} effective ones, and needs {LEAST_EFFECTIVE}"
        )
    reported = summaries.names(fit)
    verdicts = trial.explained(trial.verdicts())
    slab, level = stretches[0].slab, FALSE_ALARMS / 2 / (len(reported) + 1)
    if all(verdict.verdict == "holds" for verdict in verdicts):
        verdicts += of_modes(fit, slab, level)
    return verdicts + [_of_summary(fit, name, slab, level) for name in reported]


def _cut(fit: Fit) -> list[Fit]:
    """Stretches of one length: the first of every chain, then the second, and so on."""
    count = min(math.ceil(STRETCHES / fit.chains), fit.length // BATCHES)
    length = fit.length // count // BATCHES * BATCHES
    starts = np.linspace(0, fit.length - length, max(count, 1)).astype(int)
    return [with_draws(fit, chain, slice(start, start + length)) for start in starts for chain in range(fit.chains)]


def _completed(fit: Fit, rng: Generator) -> Fit:
    """All the draws together tell best when the missing unknowns have settled."""
    pooled = fit.pooled()
    draws = completed(fit.model, fit.data, pooled, Rounding.of(pooled["beta"]), rng)
    return replace(fit, draws={name: each.reshape(fit.chains, -1, *each.shape[1:]) for name, each in draws.items()})


def _pilot(fit: Fit, rng: Generator) -> Pilot:
    """From a few hundred of the draws that screen."""
    third = fit.length // 3
    return Pilot(
        state_of(with_draws(fit, slice(None), slice(0, third, max(1, fit.chains * third // LEAST_DRAWS))), rng)
    )


def of_modes(fit: Fit, slab: np.ndarray, level: float) -> list[Verdict]:
    """Full conditionals cannot see a mode that no chain visits. The exact means can, where they are cheap."""
    if len(fit.model.prior.components) == 1:
        return []
    try:
        exact = answers.exact(fit.model, fit.data, most_work=MODES_WORK)
    except Inconclusive:
        return []
    found = _of_summary(replace(fit, reported={"mean": exact.mean}), "mean", slab, level)
    if found.verdict == "holds":
        return [Verdict("modes", "holds", "", {"detectable": found.evidence["detectable"].replace("reported ", "")})]
    drawn = fit.pooled()["beta"].mean(axis=0)
    j = int(np.argmax(np.abs(drawn - exact.mean) / np.sqrt(exact.variance + np.finfo(float).tiny)))
    message = f"modes: the draws of beta[{j}] have the mean {drawn[j]:.6g}, and enumeration gives {exact.mean[j]:.6g}"
    evidence = {"key": "the mass of a mode", "observed": drawn[j], "expected": exact.mean[j]}
    return [Verdict("modes", "refuted", message, evidence | {"cause": "the chains do not cross between modes"})]


def _of_summary(fit: Fit, name: str, slab: np.ndarray, level: float) -> Verdict:
    """There is one reported value, so this is one t-test for each entry, on the batches of all the draws."""
    beta = fit.draws["beta"][:, : fit.length // BATCHES * BATCHES]
    time = max(1.0, float(np.median(integrated_times(beta))))
    estimates = []
    for score in summaries.scores(fit, name, slab, STRETCHES):
        variance = np.maximum(2 * score.batches.var(axis=0, ddof=1) / STRETCHES, score.variance * time)
        estimates.append(Estimate(replace(score, primary=False), score.batches.mean(axis=0), np.sqrt(variance)))
    for seen in estimates:
        sigmas = np.abs(seen.mean / seen.error)
        if sigmas.max() > -stdtrit(STRETCHES - 1, level / (2 * len(estimates) * sigmas.size)):
            entry = tuple(map(int, np.unravel_index(sigmas.argmax(), sigmas.shape)))
            return of_summary(fit, name, estimates[0], seen.finding(entry, 1))
    return of_summary(fit, name, estimates[0], None)
