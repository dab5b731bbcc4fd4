"""The loops over every draw of every row.

`weight`, `location` and `scale` are by draw, part and row. Indices are kept in range even for NaN.
"""

import numpy as np

from bnnstan.posterior.compiled import inlined, kernel
from bnnstan.posterior.noise import KNEE

# Steps that are closer than this, in noise scales, are summed by the Euler-Maclaurin formula.
# Its error is then under 1e-4 of one step.
_DENSE = 0.5
# Beyond the end of any table.
_FAR = 1e6
_BELOW_ZERO = -1e-300

Tail = tuple[float, float, float, float]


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
def _cell(cubics: np.ndarray, z: float) -> tuple[float, np.uint32]:
    """z, kept finite, and where its four coefficients start in `Noise.cubics`."""
    distance, half = abs(z) if abs(z) < _FAR else _FAR, np.int32(len(cubics) // 8)
    outward = np.int32(distance / (KNEE + distance) * half)
    return -distance if z < 0 else distance, np.uint32(4 * (half - 1 - outward if z < 0 else half + outward))


@inlined
def _tail(cubics: np.ndarray, z: float, cell: np.uint32) -> Tail:
    """The density at z, and the probability, mean excess and mean squared excess of the tail beyond it.
    Below 0 that is the lower tail, and the probability and the square are then given a minus sign."""
    constant, linear = cubics[cell], cubics[cell + np.uint32(1)]
    square, cube = cubics[cell + np.uint32(2)], cubics[cell + np.uint32(3)]
    bend = square + cube * z
    return (
        -3 * cube,
        square + 3 * cube * z,
        -0.5 * linear - z * (bend + 0.5 * cube * z),
        constant + z * (linear + z * bend),
    )


@inlined
def _tail_at(cubics: np.ndarray, z: float) -> Tail:
    z, cell = _cell(cubics, z)
    return _tail(cubics, z, cell)


@inlined
def _standardise(
    cubics: np.ndarray,
    place: float,
    location: np.ndarray,
    precision: np.ndarray,
    z: np.ndarray,
    cells: np.ndarray,
) -> None:
    # In a loop of its own, so that it is vectorised.
    for row in range(len(z)):
        z[row], cells[row] = _cell(cubics, (place - location[row]) * precision[row])


@inlined
def _count_passed(places: np.ndarray, location: np.ndarray, passed: np.ndarray) -> None:
    passed[:] = 0
    for place in places:
        for row in range(len(passed)):
            passed[row] += place < location[row]


@kernel(seconds_per_cell=2e-4)
def ramp_moments(
    location: np.ndarray,
    scale: np.ndarray,
    cubics: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of a polyline in the latent variable, for each draw, part and row.

    They are those of the straight line through the location, plus a term for each bend, which involves
    only the tail beyond it. Far bends thus add little, however sharp they are.
    """
    draws, parts, rows = location.shape
    means, variances = np.empty_like(location), np.empty_like(location)
    z, cells, passed = np.empty(rows), np.empty(rows, np.uint32), np.empty(rows, np.intp)
    centre, first, second = np.empty(rows), np.empty(rows), np.empty(rows)
    for draw in range(draws):
        for part in range(parts):
            own, mu, size = cubics[min(draw, len(cubics) - 1), part], location[draw, part], scale[draw, part]
            precision = 1 / size
            upper, lower = _tail_at(own, 0.0), _tail_at(own, _BELOW_ZERO)
            _count_passed(places[draw], mu, passed)
            for row in range(rows):
                anchor, slope = max(passed[row] - 1, 0), slopes[draw, passed[row]]
                centre[row] = values[anchor] + slope * (mu[row] - places[draw, anchor])
                first[row] = slope * (upper[2] - lower[2])
                second[row] = slope * slope * size[row] * (upper[3] - lower[3])
            for vertex in range(len(values)):
                bend = slopes[draw, vertex + 1] - slopes[draw, vertex]
                both, value = slopes[draw, vertex + 1] + slopes[draw, vertex], values[vertex]
                _standardise(own, places[draw, vertex], mu, precision, z, cells)
                for row in range(rows):
                    _, _, excess, squared = _tail(own, z[row], cells[row])
                    first[row] += bend * excess
                    second[row] += bend * (2 * (value - centre[row]) * excess + both * size[row] * squared)
            for row in range(rows):
                shift = size[row] * first[row]
                means[draw, part, row] = centre[row] + shift
                variances[draw, part, row] = size[row] * second[row] - shift * shift
    return means, variances


@inlined
def _dense_sums(start: Tail, end: Tail, spacing: float, gaps: float) -> tuple[float, float]:
    """Over steps 0 to `gaps`, on one side of 0: the sums of the tail's probability, and of the step's
    number times that."""
    closeness = 1 / spacing
    plain = (
        (start[2] - end[2]) * closeness + (start[1] + end[1]) / 2 + spacing * (start[0] - end[0]) * (1 / 12)
    )
    weighted = ((start[3] - end[3]) / 2 * closeness - gaps * end[2]) * closeness + gaps * end[1] / 2
    return plain, weighted + (end[1] - start[1] - gaps * spacing * end[0]) * (1 / 12)


@inlined
def _run_sums(
    cubics: np.ndarray, reach: float, z: float, spacing: float, count: float, below: float
) -> tuple[float, float]:
    """The same sums for any run, which starts at z and has `below` of its steps below 0."""
    plain, weighted = 0.0, 0.0
    if spacing > _DENSE:
        step, stop = max(0.0, below - np.ceil(reach / spacing)), min(count, below + reach / spacing)
        while step < stop:
            at = z + step * spacing
            chance = _tail_at(cubics, min(at, _BELOW_ZERO) if step < below else max(at, 0.0))[1]
            plain, weighted, step = plain + chance, weighted + step * chance, step + 1
        return plain, weighted
    if below > 0:
        start, end = min(z, _BELOW_ZERO), min(z + (below - 1) * spacing, _BELOW_ZERO)
        plain, weighted = _dense_sums(_tail_at(cubics, start), _tail_at(cubics, end), spacing, below - 1)
    if below < count:
        start, end = max(z + below * spacing, 0.0), max(z + (count - 1) * spacing, 0.0)
        above = _dense_sums(_tail_at(cubics, start), _tail_at(cubics, end), spacing, count - below - 1)
        plain, weighted = plain + above[0], weighted + above[1] + below * above[0]
    return plain, weighted


@kernel(seconds_per_cell=3e-4)
def stair_moments(
    location: np.ndarray,
    scale: np.ndarray,
    cubics: np.ndarray,
    reach: np.ndarray,
    places: np.ndarray,
    spacings: np.ndarray,
    counts: np.ndarray,
    rises: np.ndarray,
    values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of a step function of the latent variable, for each draw, part and row:
    its value at the location, plus a term for each step, which involves only the tail beyond it."""
    draws, parts, rows = location.shape
    means, variances = np.empty_like(location), np.empty_like(location)
    z, cells, passed = np.empty(rows), np.empty(rows, np.uint32), np.empty(rows, np.intp)
    last_z, last_cells, below = np.empty(rows), np.empty(rows, np.uint32), np.empty(rows)
    centre, first, second = np.empty(rows), np.empty(rows), np.empty(rows)
    plain, weighted = np.empty(rows), np.empty(rows)
    for draw in range(draws):
        for part in range(parts):
            own, mu = cubics[min(draw, len(cubics) - 1), part], location[draw, part]
            precision = 1 / scale[draw, part]
            _count_passed(places[draw], mu, passed)
            for row in range(rows):
                run = max(passed[row] - 1, 0)
                steps = np.ceil((mu[row] - places[draw, run]) / spacings[draw, run])
                below[row] = min(max(steps, 1.0), counts[run]) if passed[row] else 0.0
                centre[row], first[row], second[row] = values[run] + below[row] * rises[run], 0.0, 0.0
            for run in range(len(values)):
                place, spacing, count, rise = places[draw, run], spacings[draw, run], counts[run], rises[run]
                _standardise(own, place, mu, precision, z, cells)
                if count == 1:
                    for row in range(rows):
                        plain[row], weighted[row] = _tail(own, z[row], cells[row])[1], 0.0
                else:
                    _standardise(own, place + (count - 1) * spacing, mu, precision, last_z, last_cells)
                    for row in range(rows):
                        start, end = _tail(own, z[row], cells[row]), _tail(own, last_z[row], last_cells[row])
                        plain[row], weighted[row] = _dense_sums(
                            start, end, spacing * precision[row], count - 1
                        )
                    for row in range(rows):
                        is_coarse = spacing * precision[row] > _DENSE
                        if passed[row] == run + 1 or (is_coarse and z[row] < reach[part] > -last_z[row]):
                            plain[row], weighted[row] = _run_sums(
                                own,
                                reach[part],
                                (place - mu[row]) * precision[row],
                                spacing * precision[row],
                                count,
                                below[row] if passed[row] == run + 1 else count * (passed[row] > run),
                            )
                middle = values[run] + rise / 2
                for row in range(rows):
                    first[row] += rise * plain[row]
                    second[row] += 2 * rise * ((middle - centre[row]) * plain[row] + rise * weighted[row])
            means[draw, part], variances[draw, part] = centre + first, second - first * first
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
