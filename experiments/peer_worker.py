"""Fits one peer on one split, in the peers' own environment. `peers.py` calls it.

Usage: peer_worker.py METHOD SPLIT.npz OUT.npz. The output is an equal mixture of Gaussians.
"""

import sys
import time

import numpy as np


def bde():
    from bde import BdeRegressor

    def fit_predict(X, y, X_test):
        # The budget of the MILE paper; the package's own defaults are for demonstrations.
        model = BdeRegressor(
            n_members=8,
            hidden_layers=[16, 16],
            epochs=2000,
            patience=20,
            warmup_steps=50_000,
            n_samples=10_000,
            n_thinning=10,
        )
        raw = np.asarray(model.fit(X, y).predict(X_test, raw=True), dtype=float).reshape(-1, len(X_test), 2)
        return raw[..., 0], np.logaddexp(0, raw[..., 1]) + 1e-6

    return fit_predict


def numpyro_nuts():
    import numpyro

    numpyro.set_host_device_count(2)
    import jax
    import numpyro.distributions as dist

    def model(X, y=None):
        h = X
        for layer, width in enumerate([20, 20, 1]):
            W = numpyro.sample(f"W{layer}", dist.Normal().expand([h.shape[1], width]))
            z = h @ W + numpyro.sample(f"b{layer}", dist.Normal().expand([width]))
            h = jax.numpy.tanh(z)
        mu = numpyro.deterministic("mu", z[:, 0])
        numpyro.sample("y", dist.Normal(mu, numpyro.sample("sigma", dist.HalfNormal())), obs=y)

    def fit_predict(X, y, X_test):
        sampler = numpyro.infer.MCMC(
            numpyro.infer.NUTS(model),
            num_warmup=250,
            num_samples=250,
            num_chains=2,
            progress_bar=False,
        )
        # Four chains, two at a time, so that both cores work.
        runs = []
        for seed in range(2):
            sampler.run(jax.random.key(seed), X, y)
            runs.append(jax.device_get(sampler.get_samples()))
        draws = {name: np.concatenate([run[name] for run in runs]) for name in runs[0] if name != "mu"}
        mu = np.asarray(numpyro.infer.Predictive(model, draws)(jax.random.key(2), X_test)["mu"])
        return mu, np.broadcast_to(draws["sigma"][:, None], mu.shape)

    return fit_predict


def ngboost():
    from ngboost import NGBRegressor

    def fit_predict(X, y, X_test):
        # As in its paper: choose the number of trees on a validation fifth, then refit on all rows.
        settings = {"learning_rate": 0.01, "verbose": False, "random_state": 0}
        search = NGBRegressor(
            n_estimators=2000, validation_fraction=0.2, early_stopping_rounds=50, **settings
        )
        trees = search.fit(X, y).best_val_loss_itr + 1
        normal = NGBRegressor(n_estimators=trees, **settings).fit(X, y).pred_dist(X_test).params
        return normal["loc"][None], normal["scale"][None]

    return fit_predict


if __name__ == "__main__":
    method, split_file, out_file = sys.argv[1:]
    fit_predict = {"bde": bde, "numpyro": numpyro_nuts, "ngboost": ngboost}[method]()
    split = np.load(split_file)
    X, y = split["X"], split["y"]
    centre, spread = X.mean(0), np.where(X.std(0) > 0, X.std(0), 1)
    started = time.perf_counter()
    location, scale = fit_predict(
        (X - centre) / spread, (y - y.mean()) / y.std(), (split["X_test"] - centre) / spread
    )
    seconds = time.perf_counter() - started
    np.savez(out_file, location=location * y.std() + y.mean(), scale=scale * y.std(), seconds=seconds)
