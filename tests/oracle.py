"""The models again, in NumPy and SciPy, as independent truth for the Stan programs."""

import numpy as np
from scipy import stats


def network(p, X, widths, learned, activation=np.tanh):
    weights, biases = [], []
    if widths:
        weights, biases = [p["W_in"]], [p["b_in"]]
        for layer in range(1, len(widths)):
            weights.append(p["W_hidden"][layer - 1][: widths[layer - 1], : widths[layer]])
            biases.append(p["b_hidden"][layer - 1][: widths[layer]])
    h = X * p["input_scale"] if learned else X
    for layer, (W, b) in enumerate(zip([*weights, p["W_out"]], [*biases, p["b_out"]], strict=True)):
        gain = 3 * p["layer_scale"][layer] / np.sqrt(len(W)) if learned else 1
        h = (activation(h) if layer else h) @ (gain * W) + b
    return h


def distribution(likelihood, p, X, c):
    f = network(p, X, c["width"], c["learn_scales"])
    scale = p["sigma"]
    if f.shape[1] == 2:
        scale = c["noise_floor"] + p["sigma"] * np.exp(p["noise_spread"] * f[:, 1])
    if likelihood in ("gaussian", "heteroscedastic"):
        return stats.norm(f[:, 0], scale)
    return stats.t(np.squeeze(p.get("nu", c["nu_fixed"])), f[:, 0], scale)


def log_posterior(likelihood, p, rows, c):
    """Up to a constant, and with the Jacobian of each lower bound."""
    total = rows["case_weight"] @ distribution(likelihood, p, rows["X"], c).logpdf(rows["y"])
    bounded = {
        "input_scale": (0, stats.t(5)),
        "layer_scale": (0, stats.lognorm(0.4)),
        "sigma": (0 if "noise_spread" in p else c["noise_floor"], stats.norm(0, c["noise_prior_scale"])),
        "noise_spread": (0, stats.norm()),
        "nu": (2, stats.gamma(10, scale=2) if likelihood == "adaptive" else stats.gamma(2, scale=10)),
    }
    for name, value in p.items():
        if name in bounded:
            bound, prior = bounded[name]
            total += np.sum(prior.logpdf(value - bound) + np.log(value - bound))
        else:
            total += stats.norm(0, c["prior_scale"]).logpdf(value).sum()
    return total


def linear_posterior(X, y, noise):
    """Mean and covariance of the slopes, then the intercept, under normal(0, 1) priors and known noise."""
    design = np.c_[X, np.ones(len(X))]
    covariance = np.linalg.inv(design.T @ design / noise**2 + np.eye(design.shape[1]))
    return covariance @ design.T @ y / noise**2, covariance
