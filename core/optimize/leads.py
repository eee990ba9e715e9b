"""What a fit leaves unexplained along one axis of the data: a stretch of rows, or a wave.

A narrow line or a fast ripple is a needle among a model's parameters, but stands out here, for the
price of a running sum or a Fourier transform.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from core.arrays import Array

_STRETCHES = 3  # of each sign
_WAVES = 6
_UNLIKELY = 4  # nats beyond what the best of so many tries gains by chance
_MOST_CELLS = 1 << 20  # of the grid for a Fourier transform
_PHASES = np.pi / 4 * np.arange(-3, 8, 2)

Gain = Callable[[Array, Array], Array]  # of the stretches from some firsts up to some ends


@dataclass(frozen=True)
class Lead:
    gain: float  # in nats, roughly, for a fit that explains it
    rows: Array
    pattern: Array  # over those rows; complex for a wave, whose phase is free
    places: Array  # values for a parameter that says where it is
    sizes: Array  # and for one that says how wide, or in what phase


def by_chance(rows: int) -> float:
    """The most that a lead gains in pure noise, nearly always."""
    return math.log(rows) + _UNLIKELY


def best_stretches(rows: int, gain: Gain, count: int, least: float) -> list[tuple[int, int, float]]:
    """The first row, end and gain of the best stretches that do not overlap."""
    lengths = 2 ** np.arange(rows.bit_length())
    strides = -(-lengths // 4)
    counts = (rows - lengths) // strides + 1
    firsts = np.concatenate([np.arange(n) * step for n, step in zip(counts, strides, strict=True)])
    ends = firsts + np.repeat(lengths, counts)
    gains, found = gain(firsts, ends), list[tuple[int, int, float]]()
    firsts, ends, gains = (each[gains > least] for each in (firsts, ends, gains))
    while len(gains) and len(found) < count:
        first, end = firsts[gains.argmax()], ends[gains.argmax()]
        for _ in range(2):  # each edge to its best place within a length
            tried = np.arange(max(2 * first - end, 0), end)
            first = tried[gain(tried, end).argmax()]
            tried = np.arange(first, min(2 * end - first, rows)) + 1
            end = tried[gain(first, tried).argmax()]
        found.append((int(first), int(end), float(gain(first, end))))
        apart = (ends <= first) | (firsts >= end)
        firsts, ends, gains = firsts[apart], ends[apart], gains[apart]
    return found


def stretches(axis: Array, residuals: Array, weights: Array, least: float) -> list[Lead]:
    """Neighbours on the axis whose standard residuals lean one way."""
    order = axis.argsort()
    sums, counts = (np.append(0, each[order].cumsum()) for each in (residuals * weights, weights))
    leads = []
    for sign in (1, -1):

        def gain(firsts: Array, ends: Array, sign: int = sign) -> Array:
            lean = np.maximum(sign * (sums[ends] - sums[firsts]), 0)
            return lean**2 / (2 * (counts[ends] - counts[firsts]))

        for first, end, gained in best_stretches(len(axis), gain, _STRETCHES, least):
            near = axis[order[np.clip([first - 1, first, end - 1, end], 0, len(axis) - 1)]]
            low, high = near[:2].mean(), near[2:].mean()
            places = np.array([(low + high) / 2, low, high])
            half = (high - low) / 2 or np.ptp(axis) / len(axis)
            sizes = np.array([half, 2 * half, high, *half ** np.array([-1.0, 2, -2])])
            rows = order[first:end]
            leads.append(Lead(gained, rows, np.ones(len(rows)), np.append(places, -places), sizes))
    return leads


def waves(axis: Array, residuals: Array, weights: Array, least: float) -> list[Lead]:
    """The peaks of a periodogram, up to half a cycle in the shortest gaps that are common."""
    offsets = axis - axis.min()
    gap = np.quantile(np.diff(np.unique(offsets)), 0.1)
    step = max(gap / 4, offsets.max() / _MOST_CELLS)
    grid = np.bincount((offsets / step).round().astype(int), residuals * weights)
    size = fft.next_fast_len(4 * len(grid), real=True)  # padded, to meet each peak near its top
    gains = np.abs(fft.rfft(grid, size)[: size // 8 + 2]) ** 2 / weights.sum()
    tops = 1 + np.flatnonzero((gains[1:-1] > gains[:-2]) & (gains[1:-1] >= gains[2:]))
    tops, leads = tops[gains[tops] > least], []
    for top in tops[np.argsort(-gains[tops])[:_WAVES]]:
        rate = 2 * np.pi * top / (size * step)
        rates = rate / np.array([1, 2 * np.pi, np.pi, 2])  # radians or cycles, of a sine or square
        pattern, places = np.exp(1j * rate * offsets), np.append(rates, 1 / rates)
        sizes = np.concatenate([_PHASES, _PHASES[2:] / rate, _PHASES[2:] / (2 * np.pi)])
        leads.append(Lead(gains[top], np.arange(len(axis)), pattern, places, sizes))
    return leads
