"""The exact mixture of a program whose value is noise seen through an increasing link.

P(v <= t) is the sum over parts of weight * F((link(t) - location) / scale), and no family is assumed for F.
A location-scale program has one part and no link.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from bnnstan.engine.model import Model, take
from bnnstan.model.outcome import Outcome
from bnnstan.posterior.kernels import latent_cdf, ramp_moments, stair_moments
from bnnstan.posterior.link import Link, Ramps, Stairs
from bnnstan.posterior.mixture import Mixture, Moments
from bnnstan.posterior.noise import FINE_GRID, NOISE_GRID, Noise

# As a share of the tail's probability. Newton's last step then leaves about the square of this.
_CLOSE = 1e-3
_GUESSING_DRAWS = 32


@dataclass(frozen=True)
class Shape:
    """What all rows share."""

    noise: Noise
    link: Link
    outcome: Outcome

    @property
    def outputs(self) -> list[str]:
        """The generated quantities that describe a row."""
        return (
            ["part_weight", "part_location", "part_scale"]
            if self.noise.mean is None
            else ["location", "scale"]
        )

    @cached_property
    def inverse(self) -> Ramps | Stairs:
        return self.link.inverse(self.outcome)


def read_shape(model: Model, positions: np.ndarray, outcome: Outcome) -> Shape | None:
    """None unless its program gives its noise's CDF."""
    no_rows = take(model.rows, slice(0))
    outputs, link = model.program.outputs, Link.identity(len(positions))
    if "part_cdf" in outputs:
        instance = model.bind(no_rows, G=len(FINE_GRID), grid=FINE_GRID)
        # Noise that is the same in every draw needs only one table.
        tables = instance.write(positions[:: max(1, len(positions) // 8)], ["part_cdf"])["part_cdf"]
        tables = (
            tables[:1] if np.all(tables == tables[0]) else instance.write(positions, ["part_cdf"])["part_cdf"]
        )
        if "link" in outputs:
            heights = model.empty.write(positions, ["link"])["link"]
            link = Link(np.array(model.constants["knot"]), np.ascontiguousarray(heights))
        return Shape(Noise(tables.transpose(0, 2, 1)), link, outcome)
    if "noise_cdf" in outputs:
        instance = model.bind(no_rows, G=len(NOISE_GRID), grid=NOISE_GRID)
        table, mean, variance = instance.write(
            positions, ["noise_cdf", "noise_mean", "noise_variance"]
        ).values()
        return Shape(Noise(table[:, None], mean, variance), link, outcome)
    return None


@dataclass(frozen=True)
class LatentMixture(Mixture):
    weight: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    """All by draw, part and row, in C order."""
    shape: Shape

    @classmethod
    def of(cls, outputs: list[np.ndarray], shape: Shape) -> "LatentMixture":
        """From the shape's `outputs`, as Stan gives them."""
        *weight, location, scale = (
            np.ascontiguousarray(np.atleast_3d(each).transpose(0, 2, 1)) for each in outputs
        )
        return cls(weight[0] if weight else np.ones_like(scale), location, scale, shape)

    def cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._cdf_and_density(self.shape.link.to_latent(values), rows)[0].clip(0, 1)

    def draw_cdf(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._cdf_and_density(self.shape.link.to_latent(values), rows, by_draw=True)[0].clip(0, 1)

    def quantile(self, probability: float) -> np.ndarray:
        """Newton's method on the log odds, kept inside a bracket. Each row stops on its own."""
        guess, reach = self._rough_quantile(probability)
        answer, rows = guess.copy(), np.arange(len(guess))
        lower, upper = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
        tolerance, log_odds = (
            _CLOSE * min(probability, 1 - probability),
            np.log(probability / (1 - probability)),
        )
        for _ in range(200):
            cdf, density = self._cdf_and_density(guess, rows)
            lower, upper = (
                np.where(cdf < probability, guess, lower),
                np.where(cdf < probability, upper, guess),
            )
            tails = np.array([cdf, 1 - cdf]).clip(1e-300)
            step = (log_odds - np.log(tails[0] / tails[1])) * tails[0] * tails[1] / density.clip(1e-250)
            newton = guess + step
            is_inside = (
                (lower <= newton) & (newton <= upper) & (np.abs(step) < reach) & (tails > 1e-15).all(axis=0)
            )
            halved = np.clip((lower.clip(-1e300) + upper.clip(max=1e300)) / 2, guess - reach, guess + reach)
            is_close = np.abs(cdf - probability) < tolerance
            # Where the density bends sharply the last step can overshoot, so it must be a small one too.
            is_done = is_inside & is_close & (np.abs(step) < _CLOSE * reach / 4)
            guess, reach = np.where(is_inside, newton, halved), np.where(is_inside, reach, 2 * reach)
            answer[rows] = guess
            keep = ~is_done & (upper - lower > 1e-13 * np.abs(guess))
            if not keep.any():
                break
            rows, lower, upper, guess, reach = (each[keep] for each in (rows, lower, upper, guess, reach))
        return self.shape.link.from_latent(answer)

    def moments(self) -> Moments:
        noise, outcome = self.shape.noise, self.shape.outcome
        if outcome.is_log:
            return self._exponential_moments()
        if noise.mean is None or noise.variance is None:
            means, variances = self.moments_of(self.shape.inverse)
            return outcome.decode(means), variances * outcome.spread**2
        location, scale = self.location[:, 0], self.scale[:, 0]
        means = outcome.decode(location + scale * noise.mean[:, None])
        return means, (outcome.spread * scale) ** 2 * noise.variance[:, None]

    def log_means(self) -> np.ndarray:
        """Each draw's mean of log y, for a log target."""
        noise, outcome = self.shape.noise, self.shape.outcome
        if noise.mean is None:
            return self.moments_of(self.shape.link.log_inverse())[0]
        return (
            outcome.centre + outcome.spread * (self.location + self.scale * noise.mean[:, None, None])[:, 0]
        )

    def moments_of(self, function: Ramps | Stairs) -> Moments:
        """Each draw's mean and variance of a function of the latent variable."""
        noise, shapes = self.shape.noise, vars(function).values()
        if isinstance(function, Ramps):
            means, variances = ramp_moments(self.location, self.scale, noise.cubics, *shapes)
        else:
            means, variances = stair_moments(self.location, self.scale, noise.cubics, noise.reach, *shapes)
        mean = np.einsum("dpr,dpr->dr", self.weight, means)
        means -= mean[:, None]
        return mean, np.einsum("dpr,dpr->dr", self.weight, variances.clip(0) + means * means)

    def _exponential_moments(self) -> Moments:
        """Under heavy tails exp(v) has no mean, so v is capped at the largest training value or six scales
        above its location, whichever is larger. That leaves Gaussian noise as it is."""
        location, scale, decode = self.location[:, 0], self.scale[:, 0], self.shape.outcome.decode
        cap = np.maximum(self.shape.outcome.highest, location + 6 * scale)
        reference = decode(location)
        first, second = np.zeros_like(cap), np.zeros_like(cap)
        nodes, masses = self.shape.noise.quadrature
        for node, mass in zip(nodes, masses.T, strict=True):
            offset = decode(np.minimum(location + scale * node, cap)) - reference
            first += mass[:, None] * offset
            second += mass[:, None] * offset**2
        return reference + first, np.maximum(second - first**2, 0)

    def _rough_quantile(self, probability: float) -> tuple[np.ndarray, np.ndarray]:
        """A first guess on the latent scale, and the longest step to take from it."""
        some = slice(None, None, max(1, len(self.location) // _GUESSING_DRAWS))
        weight, location, scale = self.weight[some], self.location[some], self.scale[some]

        def average(values: np.ndarray) -> np.ndarray:
            return (weight * values).sum(axis=1).mean(axis=0)

        centre = average(location)
        between = average((location - centre) ** 2)
        within = average(scale * self.shape.noise.rough_quantile(probability)[:, None])
        guess = centre + np.sign(within) * np.sqrt(
            within**2 + between * NormalDist().inv_cdf(probability) ** 2
        )
        return guess, 4 * np.sqrt(between + average(scale) ** 2)

    def _cdf_and_density(
        self, latent: np.ndarray, rows: np.ndarray, by_draw: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        link = self.shape.link
        segments = np.searchsorted(link.typical[1:-1], latent)
        cdf, density = latent_cdf(
            self.weight,
            self.location,
            self.scale,
            self.shape.noise.table,
            link.heights,
            link.relative_slopes,
            rows,
            segments,
            latent - link.typical[segments],
            by_draw,
        )
        cdf = cdf if by_draw else cdf[0] / len(self.location)
        return np.where(np.isinf(latent), latent > 0, cdf), density
