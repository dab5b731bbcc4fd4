"""The models again, in NumPy and SciPy, as independent truth for the Stan programs."""

import numpy as np
from scipy import special, stats


def _features(p, X, c):
    """The inputs and their cosines, with each one's gain on the direct path and into the network."""
    columns, direct, hidden = list(X.T), [1.0] * X.shape[1], [1.0] * X.shape[1]
    owners = list(c["column_of"])
    for r, (amount, count) in enumerate(zip(c["amount"], c["harmonics"], strict=True)):
        rank = np.interp(
            X[:, amount - 1], np.array(c["rank_point"])[:, r], np.linspace(0, 1, c["rank_points"])
        )
        for k in range(1, count + 1):
            size = p["curve_scale"][r] * k ** -p["smoothness"][0]
            columns.append(np.cos(np.pi * k * rank))
            direct.append(p["curves_scale"][0] * size)
            hidden.append(p["curves_scale"][1] * size)
            owners.append(c["column_of"][amount - 1])
    if c["learn_scales"]:
        owners = np.array(owners) - 1
        direct = direct * p["input_scale"][owners]
        hidden = hidden * (p["input_scale"] * p.get("interaction_scale", 1))[owners]
    return np.transpose(columns), np.array(direct), np.array(hidden)


def network(p, rows, c):
    widths, learned, fan_in = c["width"], c["learn_scales"], c["Q"] + c["S"]
    features, direct, hidden = _features(p, rows["X"], c)
    direct_gain = p["direct_scale"] / np.sqrt(fan_in) if learned else 1
    f = p["b_out"] + ((features * direct) @ p["W_direct"] * direct_gain if "W_direct" in p else 0)
    effect = p["level_scale"] * p["b_level"][rows["level"] - 1] if c["S"] else np.empty((len(features), 0))
    first = widths[0] if widths else 0
    if c["S"]:
        f = f + effect * np.r_[1, (p["W_level"][0, first:] * direct_gain)[1:]]
    if not widths:
        return f
    z = (features * hidden) @ p["W_in"] + (effect @ p["W_level"][:, :first] if c["S"] else 0)
    z = z * (1.5 * p["layer_scale"][0] / np.sqrt(fan_in) if learned else 1) + p["b_in"]
    for layer in range(1, len(widths)):
        gain = 1.5 * p["layer_scale"][1] / np.sqrt(max(widths[:-1])) if learned else 1
        W = p["W_hidden"][layer - 1][: widths[layer - 1], : widths[layer]]
        z = np.tanh(z) @ (gain * W) + p["b_hidden"][layer - 1][: widths[layer]]
    return f + np.tanh(z) @ p["W_out"] * (p["network_scale"] / np.sqrt(widths[-1]) if learned else 1)


def distribution(likelihood, p, rows, c):
    f = network(p, rows, c)
    scale = p["sigma"]
    if f.shape[1] == 2:
        scale = c["noise_floor"] + p["sigma"] * np.exp(p["noise_spread"] * f[:, 1])
    if likelihood in ("gaussian", "heteroscedastic"):
        return stats.norm(f[:, 0], scale)
    return stats.t(np.squeeze(p.get("nu", c["nu_fixed"])), f[:, 0], scale)


def adaptive_cdf(p, rows, c, link, y, main=lambda z: special.expit(1.5976 * z + 0.07056 * z**3)):
    """Of each row at its y, for a link with these values at the knots."""
    f, knots = network(p, rows, c).T, np.array(c["knot"])
    inner = np.searchsorted(knots[1:-1], y, side="right")
    v = link[inner] + (y - knots[inner]) * (np.diff(link) / np.diff(knots))[inner]
    size, spread = p["sigma"] * np.exp(p["noise_spread"] * f[1]), p["second_spread"]
    second_size = size * p["second_size"] * np.exp(1.5 * spread * f[2])
    scale, second_scale = (c["noise_floor"] + each / (1 + each / 2.5) for each in (size, second_size))
    offset = 4 * np.tanh(p["sigma"] * p["second_size"] * (p["second_shift"] + 4 * spread * f[3]) / 4)
    weight = special.expit(p["second_odds"] + 3 * spread * f[4])
    second = stats.logistic(f[0] + offset, second_scale / 1.5976)
    return (1 - weight) * main((v - f[0]) / scale) + weight * second.cdf(v)


def log_posterior(likelihood, p, rows, c):
    """Up to a constant, and with the Jacobian of each lower bound."""
    total = rows["case_weight"] @ distribution(likelihood, p, rows, c).logpdf(rows["y"])
    bounded = {
        **dict.fromkeys(["input_scale", "curve_scale"], (0, stats.t(3))),
        **dict.fromkeys(["network_scale", "direct_scale", "curves_scale"], (0, stats.t(2))),
        **dict.fromkeys(["interaction_scale", "smoothness"], (0, stats.lognorm(0.3))),
        **dict.fromkeys(["noise_spread", "level_scale"], (0, stats.norm())),
        "layer_scale": (0, stats.lognorm(0.7)),
        "sigma": (0 if "noise_spread" in p else c["noise_floor"], stats.norm(0, c["noise_prior_scale"])),
        "nu": (2, stats.gamma(2, scale=10)),
    }
    for name, value in p.items():
        if name in bounded:
            bound, prior = bounded[name]
            total += np.sum(prior.logpdf(value - bound) + np.log(value - bound))
        else:
            total += stats.norm(0, 1 if name.endswith("_level") else c["prior_scale"]).logpdf(value).sum()
    return total


def linear_posterior(X, y, noise):
    """Mean and covariance of the slopes, then the intercept, under normal(0, 1) priors and known noise."""
    design = np.c_[X, np.ones(len(X))]
    covariance = np.linalg.inv(design.T @ design / noise**2 + np.eye(design.shape[1]))
    return covariance @ design.T @ y / noise**2, covariance
