"""The bundled Energy table, and other UCI data sets by their id."""

import threading
from concurrent.futures import Future
from pathlib import Path

import pandas as pd

from bnnstan.errors import BnnstanError, InputError, require_choice
from bnnstan.files import cache_folder, replacing, require_writable_cache

_ENERGY_ID = 242


def load_energy(target: str = "heating_load") -> tuple[pd.DataFrame, pd.Series]:
    """Energy Efficiency (Tsanas and Xifara 2012, CC BY 4.0): 768 buildings, 8 inputs."""
    table = pd.read_csv(Path(__file__).with_name("energy.csv"))
    require_choice("target", target, table.columns[8:])
    return table.iloc[:, :8], table[target]


def load_uci(uci_id: int, target: str | None = None, timeout: float = 60) -> tuple[pd.DataFrame, pd.Series]:
    """The inputs and a target (by default the first) of a UCI data set. It is downloaded once."""
    if uci_id == _ENERGY_ID:
        return load_energy(
            {None: "heating_load", "Y1": "heating_load", "Y2": "cooling_load"}.get(target, target or "")
        )
    saved = cache_folder() / "uci" / f"{int(uci_id)}.parquet"
    if not saved.exists():
        table = _download(int(uci_id), timeout)
        require_writable_cache(saved.parent)
        with replacing(saved) as scratch:
            table.to_parquet(scratch)
    table = pd.read_parquet(saved)
    target = target or table["targets"].columns[0]
    require_choice("target", target, table["targets"].columns)
    return table["features"], table["targets"][target]


def _download(uci_id: int, timeout: float) -> pd.DataFrame:
    import ucimlrepo

    answer: Future = Future()

    def fetch() -> None:
        try:
            answer.set_result(ucimlrepo.fetch_ucirepo(id=uci_id).data)
        except Exception as error:
            answer.set_exception(error)

    # ucimlrepo has no time limit, and only a daemon thread can be left behind.
    threading.Thread(target=fetch, daemon=True).start()
    try:
        data = answer.result(timeout)
    except Exception as error:
        # It reports some network failures as a missing data set, so the two cannot be told apart.
        raise BnnstanError(
            f"Could not get UCI data set {uci_id}: {str(error) or f'no answer in {timeout:g} s'}. "
            "Check the id, and that you are online. The Energy table is bundled and needs no network."
        ) from error
    if data.targets is None:
        raise InputError(f"UCI data set {uci_id} names no target column.")
    return pd.concat({"features": data.features, "targets": data.targets}, axis=1)
