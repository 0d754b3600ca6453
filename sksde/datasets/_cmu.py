"""Downloads from the CMU motion capture database, and their cache."""

from __future__ import annotations

import hashlib
import http.client
import tempfile
import time
import urllib.request
from collections.abc import Iterable
from numbers import Integral
from os import PathLike
from pathlib import Path
from urllib.error import HTTPError

import pandas as pd
from sklearn.datasets import get_data_home
from sklearn.utils import check_scalar

from ._amc import Channels, arrange, check_options, parse_amc

_TIMEOUT_SECONDS = 30
_PAUSES = (0, 0.5, 1, 2)  # seconds before each attempt


def fetch_cmu_mocap(
    subject: int,
    trials: int | Iterable[int],
    *,
    channels: Channels = "usual",
    frame_rate: float = 120.0,
    data_home: str | PathLike[str] | None = None,
    download_if_missing: bool = True,
    base_url: str = "http://mocap.cs.cmu.edu/subjects",
) -> list[pd.DataFrame]:
    """Download trials from the CMU Graphics Lab's motion capture database.

    A download that fails is tried up to four times. A trial is cached only once it is known to
    have arrived whole, and has been read without error. Its SHA-256 checksum is then checked at
    every use, and a damaged copy is downloaded again.

    Parameters
    ----------
    subject : int
        The subject's number, such as 35 (walking) or 64 (golf).
    trials : int or iterable of int
        The trials' numbers, from 1.
    channels : {"usual", "all"}, default="usual"
        See :func:`read_amc`.
    frame_rate : float, default=120.0
        See :func:`read_amc`.
    data_home : str or path-like, default=None
        The cache is its folder ``cmu_mocap``. By default scikit-learn's data folder.
    download_if_missing : bool, default=True
        If false, a trial that is not cached is an error.
    base_url : str, default="http://mocap.cs.cmu.edu/subjects"
        The database, or a mirror with files such as ``35/35_01.amc`` under this address.

    Returns
    -------
    list of DataFrame
        One for each trial, as :func:`read_amc` gives it.

    Raises
    ------
    OSError
        If a trial cannot be downloaded whole.
    ValueError
        If what arrives is not an AMC file. The message gives the address and line.

    Notes
    -----
    The data is free for all uses. Credit mocap.cs.cmu.edu, whose database was created with
    funding from NSF EIA-0196217.
    """
    check_options(channels, frame_rate)
    check_scalar(subject, "subject", Integral, min_val=1)
    numbers = list(trials) if isinstance(trials, Iterable) else [trials]
    for number in numbers:
        check_scalar(number, "trials", Integral, min_val=1)
    cache = Path(get_data_home(data_home)) / "cmu_mocap"

    motions = []
    for number in numbers:
        name = f"{subject:02d}_{number:02d}"
        motion = _load(cache, name)
        if motion is None:
            if not download_if_missing:
                raise OSError(f"{cache} has no intact {name}, and download_if_missing is False.")
            url = f"{base_url.rstrip('/')}/{subject:02d}/{name}.amc"
            content, whole = _download(url)
            motion = parse_amc(content, url)
            if whole:
                _store(cache, name, content)
        motions.append(arrange(motion, channels, frame_rate))
    return motions


def _file_name(name: str, content: bytes) -> str:
    # With the checksum in the name, one rename publishes both.
    return f"{name}.{hashlib.sha256(content).hexdigest()}.amc"


def _load(cache: Path, name: str) -> pd.DataFrame | None:
    for path in sorted(cache.glob(f"{name}.*.amc")):
        content = path.read_bytes()
        if path.name == _file_name(name, content):
            return parse_amc(content, str(path))
    return None


def _store(cache: Path, name: str, content: bytes) -> None:
    cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        partial = Path(scratch) / name
        partial.write_bytes(content)
        partial.replace(cache / _file_name(name, content))


def _download(url: str) -> tuple[bytes, bool]:
    """The file, and whether the server marked its end.

    Without that mark, a broken connection looks like the end of a shorter trial, so the file is
    believed only once it has arrived twice alike.
    """
    earlier = None
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                marked = "Content-Length" in response.headers or (
                    response.headers.get("Transfer-Encoding", "").lower() == "chunked"
                )
                content = response.read()
        except http.client.IncompleteRead as error:
            line = error.partial.count(b"\n") + 1
            failure = f"{url}, line {line}: the download broke off."
        except (OSError, http.client.HTTPException) as error:
            failure = f"Could not download {url}: {error}"
            if isinstance(error, HTTPError) and error.code < 500 and error.code not in (408, 429):
                break
        else:
            if marked or content == earlier:
                return content, marked
            earlier, failure = content, f"{url} came without its length, and never twice alike."
    raise OSError(failure)
