"""The loops over every draw of every row.

`weight`, `location` and `scale` are by draw, part and row. Indices are kept in range even for NaN.
"""

import numpy as np

from bnnstan.posterior.compiled import inlined, kernel
from bnnstan.posterior.noise import KNEE

# The walk into a tail ends when what is left is under this share of the second moment.
_SPENT = 1e-6
# In noise scales. Below the first, differences of tail integrals cancel, and the midpoint rule is exact
# enough. Below the second, the Euler-Maclaurin formula sums steps to about 1e-5 of one.
_NARROW, _DENSE = 1e-3, 0.3

Pair = tuple[float, float]


@kernel(seconds_per_cell=3e-6)
def latent_cdf(
    weight: np.ndarray,
    location: np.ndarray,
    scale: np.ndarray,
    table: np.ndarray,
    heights: np.ndarray,
    slopes: np.ndarray,
    rows: np.ndarray,
    segments: np.ndarray,
    offsets: np.ndarray,
    by_draw: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The mixture's CDF and density in `rows`, at points that lie `offsets` into `segments` of the link.
    The CDF has a row for each draw, or one row of their sum."""
    draws, parts, _ = location.shape
    half = table.shape[2] // 2
    cdfs, density = np.zeros((draws if by_draw else 1, len(rows))), np.zeros(len(rows))
    for draw in range(draws):
        cdf = cdfs[draw * by_draw]
        for part in range(parts):
            own = table[min(draw, len(table) - 1), part]
            for point in range(len(rows)):
                row, segment = np.uintp(rows[point]), np.uintp(segments[point])
                slope, size = slopes[draw, segment], scale[draw, part, row]
                gap = heights[draw, segment] + slope * offsets[point] - location[draw, part, row]
                shrink = 1 / (KNEE * size + abs(gap))
                u = gap * shrink
                if not abs(u) < 1 - 1e-15:
                    cdf[point] += weight[draw, part, row] * (gap > 0)
                    continue
                place = (u + 1) * half
                cell = np.uintp(place)
                rise = own[cell + np.uintp(1)] - own[cell]
                cdf[point] += weight[draw, part, row] * (own[cell] + (place - cell) * rise)
                density[point] += weight[draw, part, row] * rise * slope * size * shrink * shrink
    return cdfs, density * (KNEE * half / draws)


@inlined
def _tail(tails: np.ndarray, z: float) -> tuple[float, float, float, float]:
    """P(Z > z), the density, E(Z - z)+ and E(Z - z)+², for z of 0 or more."""
    last = len(tails) - 1
    if not -1e-3 < z < tails[last, 0]:
        return 0.0, 0.0, 0.0, 0.0
    cell = np.uintp(abs(z) / (KNEE + z) * len(tails))
    past, beyond, density, first = z - tails[cell, 0], tails[cell, 1], tails[cell, 2], tails[cell, 3]
    return (
        beyond - past * density,
        density,
        first - past * (beyond - 0.5 * past * density),
        tails[cell, 4] - past * (2 * first - past * (beyond - past * density * (1 / 3))),
    )


@inlined
def _locate(places: np.ndarray, value: float, guess: int) -> int:
    """How many places are at or below the value. A row's answer in one draw is near that in the next."""
    while guess < len(places) and places[guess] <= value:
        guess += 1
    while guess > 0 and places[guess - 1] > value:
        guess -= 1
    return guess


@inlined
def _walk_ramps(
    tails: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    segment: int,
    way: int,
    location: float,
    scale: float,
    centre: float,
    known: float,
) -> Pair:
    """The two moments of |y - centre| on one side of the location."""
    end = len(places) if way > 0 else 0
    span = abs(values[end - (way > 0)] - centre)
    last_slope, precision = slopes[end] * scale, way / scale
    z, offset, first, second = 0.0, 0.0, 0.0, 0.0
    excess, squared = tails[0, 3], tails[0, 4]
    while segment != end:
        vertex = np.uintp(segment - (way < 0))
        next_z, next_offset = (places[vertex] - location) * precision, way * (values[vertex] - centre)
        beyond, _, next_excess, next_squared = _tail(tails, next_z)
        if next_z - z > _NARROW:
            slope, area = slopes[np.uintp(segment)] * scale, excess - next_excess
            first += slope * area
            second += slope * (
                2 * offset * area + slope * (squared - next_squared - 2 * (next_z - z) * next_excess)
            )
        else:
            rise = (next_offset - offset) * _tail(tails, (z + next_z) / 2)[0]
            first += rise
            second += rise * (next_offset + offset)
        z, offset, excess, squared = next_z, next_offset, next_excess, next_squared
        if beyond * span * span + last_slope * last_slope * squared <= _SPENT * (known + second):
            return first, second
        segment += way
    return first + last_slope * excess, second + last_slope * (2 * offset * excess + last_slope * squared)


@inlined
def _pooled(totals: tuple[float, float, float], weight: float, centre: float, up: Pair, down: Pair) -> tuple:
    """The weight, mean and weighted variance of the parts so far, with one more."""
    total, mean, spread = totals
    shift = up[0] - down[0]
    gap, share = centre + shift - mean, weight / (total + weight)
    variance = max(up[1] + down[1] - shift * shift, 0.0)
    return total + weight, mean + share * gap, spread + weight * variance + total * share * gap * gap


@kernel(seconds_per_cell=6e-5)
def ramp_moments(
    weight: np.ndarray,
    location: np.ndarray,
    scale: np.ndarray,
    tails: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each draw's mean and variance of a polyline in the latent variable."""
    draws, parts, rows = location.shape
    means, variances = np.empty((draws, rows)), np.empty((draws, rows))
    segments = np.zeros((parts, rows), np.intp)
    for draw in range(draws):
        own, at, steep = tails[min(draw, len(tails) - 1)], places[draw], slopes[draw]
        for row in range(rows):
            totals = 0.0, 0.0, 0.0
            for part in range(parts):
                share, mu, size = weight[draw, part, row], location[draw, part, row], scale[draw, part, row]
                if share == 0:
                    continue
                segment = segments[part, row] = _locate(at, mu, segments[part, row])
                anchor = max(segment - 1, 0)
                centre, known = values[anchor] + steep[segment] * (mu - at[anchor]), totals[2] / share
                up = _walk_ramps(own[part, 1], at, values, steep, segment, 1, mu, size, centre, known)
                down = _walk_ramps(
                    own[part, 0], at, values, steep, segment, -1, mu, size, centre, known + up[1]
                )
                totals = _pooled(totals, share, centre, up, down)
            means[draw, row], variances[draw, row] = totals[1], totals[2]
    return means, variances


@inlined
def _run(tails: np.ndarray, z: float, spacing: float, count: float) -> tuple[float, float, float, float]:
    """The sums of P(Z > z + i spacing), and of i times that, for i below `count`. Then P(Z > z) and
    E(Z - z)+², which bound the rest of the tail."""
    beyond, density, excess, squared = _tail(tails, z)
    if count == 1:
        return beyond, 0.0, beyond, squared
    if spacing > _DENSE or count <= 3:
        plain, weighted, step, chance = beyond, 0.0, 1.0, beyond
        while step < count and chance * step * step > 1e-3 * _SPENT * plain:
            chance = _tail(tails, z + step * spacing)[0]
            plain, weighted, step = plain + chance, weighted + step * chance, step + 1
        return plain, weighted, beyond, squared
    width = count * spacing
    if width < _NARROW:
        plain = count * _tail(tails, z + (width - spacing) / 2)[0]
        return plain, plain * (count - 1) / 2, beyond, squared
    far_beyond, far_density, far_excess, far_squared = _tail(tails, z + width)
    plain = (
        (excess - far_excess) / spacing + (beyond - far_beyond) / 2 + spacing * (density - far_density) / 12
    )
    weighted = ((squared - far_squared) / 2 - width * far_excess) / (spacing * spacing)
    return (
        plain,
        weighted - count * far_beyond / 2 + (far_beyond - beyond - width * far_density) / 12,
        beyond,
        squared,
    )


@inlined
def _walk_stairs(
    tails: np.ndarray,
    places: np.ndarray,
    spacings: np.ndarray,
    counts: np.ndarray,
    rises: np.ndarray,
    span: float,
    run: int,
    below: float,
    way: int,
    location: float,
    scale: float,
    known: float,
) -> Pair:
    """The two moments of the climb on one side of the location, which has `below` steps of `run` below it."""
    precision = 1 / scale
    last_slope = scale / spacings[-1] if way > 0 and counts[-1] > 1 else 0.0
    offset, first, second = 0.0, 0.0, 0.0
    while 0 <= run < len(places):
        count = counts[run] - below if way > 0 else below
        if count > 0:
            nearest = places[run] + (below - (way < 0)) * spacings[run]
            z, rise = max(way * (nearest - location) * precision, 0.0), rises[run]
            plain, weighted, beyond, squared = _run(tails, z, spacings[run] * precision, count)
            first += rise * plain
            second += rise * ((2 * offset + rise) * plain + 2 * rise * weighted)
            offset += rise * count
            if beyond * span * span + last_slope * last_slope * squared <= _SPENT * (known + second):
                break
        run += way
        below = 0.0 if way > 0 else counts[run]
    return first, second


@kernel(seconds_per_cell=6e-5)
def stair_moments(
    weight: np.ndarray,
    location: np.ndarray,
    scale: np.ndarray,
    tails: np.ndarray,
    places: np.ndarray,
    spacings: np.ndarray,
    counts: np.ndarray,
    rises: np.ndarray,
    values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each draw's mean and variance of a step function of the latent variable."""
    draws, parts, rows = location.shape
    means, variances = np.empty((draws, rows)), np.empty((draws, rows))
    passed = np.zeros((parts, rows), np.intp)
    for draw in range(draws):
        own, at, gaps = tails[min(draw, len(tails) - 1)], places[draw], spacings[draw]
        for row in range(rows):
            totals = 0.0, 0.0, 0.0
            for part in range(parts):
                share, mu, size = weight[draw, part, row], location[draw, part, row], scale[draw, part, row]
                if share == 0:
                    continue
                passed[part, row] = _locate(at, mu, passed[part, row])
                run = max(passed[part, row] - 1, 0)
                below = min(max(np.floor((mu - at[run]) / gaps[run]) + 1, 0.0), counts[run])
                centre, known = values[run] + below * rises[run], totals[2] / share
                span = abs(values[-1] + rises[-1] - centre) + rises[-1]
                up = _walk_stairs(own[part, 1], at, gaps, counts, rises, span, run, below, 1, mu, size, known)
                span, known = centre - values[0], known + up[1]
                down = _walk_stairs(
                    own[part, 0], at, gaps, counts, rises, span, run, below, -1, mu, size, known
                )
                totals = _pooled(totals, share, centre, up, down)
            means[draw, row], variances[draw, row] = totals[1], totals[2]
    return means, variances


@kernel(seconds_per_cell=2e-5)
def added_masses(
    at_zero: np.ndarray, start: np.ndarray, growth: np.ndarray, rows: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """By point and draw, the sum up to each count of p(k + 1) = p(k) (start + growth k) / (k + 1).
    The arguments are by row and draw."""
    totals = np.zeros((len(rows), at_zero.shape[1]))
    for point, row in enumerate(rows):
        masses, total, first, rise = at_zero[row].copy(), totals[point], start[row], growth[row]
        for count in range(counts[point] + 1):
            share = 1 / (count + 1)
            for draw in range(len(masses)):
                total[draw] += masses[draw]
                masses[draw] *= (first[draw] + rise[draw] * count) * share
    return totals
