"""Where bnnstan keeps things, and how it writes without losing any."""

import hashlib
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from bnnstan.errors import InputError

PathLike = str | os.PathLike[str]

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the Stan programs and studies inside the package; a checkout holds them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "stan").is_dir() else _PACKAGE.parent
STAN_FOLDER, STUDY_FOLDER = _ROOT / "stan", _ROOT / "experiments"
_EXAMPLES = ("sine.stan", "sine_noise.stan")


def find_stan_file(name: PathLike, folder: Path = Path()) -> Path:
    """The file in `folder`. Only the example programs may be named without a copy there."""
    path = folder / name
    return STAN_FOLDER / name if not path.exists() and str(name) in _EXAMPLES else path


def cache_folder() -> Path:
    return Path(os.environ.get("BNNSTAN_CACHE") or platformdirs.user_cache_dir("bnnstan")).resolve()


def require_writable_cache(folder: Path) -> None:
    """Create this folder of the cache, or say how to move a cache that cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache in {cache_folder()}: {error.strerror}. "
            "Set BNNSTAN_CACHE to a folder that you can write to."
        ) from None


def digest(*parts: str) -> str:
    """A name in the cache for what these texts determine."""
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:20]


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".bnnstan-{uuid.uuid4().hex[:12]}.part")


def require_writable(path: PathLike) -> None:
    """Fail now, rather than after a long fit, if `path` cannot be written."""
    path = Path(path).resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give a file name.")
    # Renaming over a file needs no permission on it, and the superuser needs none at all.
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is read-only. Choose another name, or make it writable.")
    probe = _scratch_beside(path)
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror} ({path.parent}).") from None


def require_new_output(path: PathLike, others: Iterable[PathLike | None]) -> None:
    """Fail if `path` cannot be written, or is one of `others` under any name."""
    path = Path(path)
    for other in map(Path, filter(None, others)):
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise InputError(f"Writing {path} would overwrite {other}, which is in use. Choose another name.")
    require_writable(path)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only once it is whole."""
    require_writable(path)
    path = Path(path).resolve()
    scratch = _scratch_beside(path)
    try:
        # A private file must stay private when it is replaced.
        scratch.touch(mode=(path.stat().st_mode | 0o600) if path.exists() else 0o666)
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: PathLike, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
