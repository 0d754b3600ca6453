"""Acclaim motion (AMC) files, as the CMU motion capture database writes them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

Channels = Literal["usual", "all"]
Pose = dict[str, list[float]]

_NOISY_BONES = ("toes", "fingers", "thumb", "clavicle")
_POSITION = ["root_0", "root_1", "root_2"]


class _LineError(ValueError):
    """A fault in the text. Its arguments are the line's number and the cause."""


def read_amc(
    path: str | PathLike[str], *, channels: Channels = "usual", frame_rate: float = 120.0
) -> pd.DataFrame:
    """Read one motion capture trial from an AMC file.

    Parameters
    ----------
    path : str or path-like
        The file.
    channels : {"usual", "all"}, default="usual"
        ``"usual"`` prepares the motion for modelling, and gives 50 channels for CMU's skeleton.
        It drops toes, fingers, thumbs and clavicles, replaces the global position by its change
        to the next frame (the last frame repeats the one before), and removes jumps of 360°.
        ``"all"`` gives every channel as recorded.
    frame_rate : float, default=120.0
        Frames a second, which the file does not record. Some CMU trials have 60.

    Returns
    -------
    DataFrame of shape (n_frames, n_channels)
        Indexed by seconds since the first frame. Angles are in degrees. A column is named after
        its bone and its place on that bone's line, as in ``rfemur_0``.

    Raises
    ------
    ValueError
        If the file is malformed or ends within a frame. The message gives the file and line.
    """
    check_options(channels, frame_rate)
    return arrange(parse_amc(Path(path).read_bytes(), str(path)), channels, frame_rate)


def check_options(channels: Channels, frame_rate: float) -> None:
    if channels not in ("usual", "all"):
        raise ValueError(f"channels must be 'usual' or 'all', got {channels!r}.")
    check_scalar(frame_rate, "frame_rate", Real, min_val=0, include_boundaries="neither")


def arrange(motion: pd.DataFrame, channels: Channels, frame_rate: float) -> pd.DataFrame:
    """Index a parsed file by time, and choose its channels."""
    motion = motion.set_axis(pd.Index(np.arange(len(motion)) / frame_rate, name="time"))
    if channels == "all":
        return motion
    velocity = motion[_POSITION].diff().shift(-1).ffill()
    velocity.columns = pd.Index([f"root_velocity_{axis}" for axis in range(3)])
    noisy = [name for name in motion.columns if name.rpartition("_")[0].endswith(_NOISY_BONES)]
    angles = motion.drop(columns=_POSITION + noisy)
    angles[:] = np.unwrap(angles.to_numpy(), period=360, axis=0)
    return velocity.join(angles)


def parse_amc(content: bytes, source: str) -> pd.DataFrame:
    """Every channel of a file, with angles in degrees. Errors name ``source``."""
    # Comments hold Windows paths in any code page; everything that is read is ASCII.
    lines = content.decode("utf-8-sig", errors="replace").splitlines(keepends=True)
    try:
        motion = _table(lines)
    except _LineError as error:
        number, cause = error.args
        raise ValueError(f"{source}, line {number}: {cause}.") from None
    if any(line.strip().upper() == ":RADIANS" for line in lines):
        motion[motion.columns.drop(_POSITION)] *= 180 / np.pi
    return motion


def _table(lines: list[str]) -> pd.DataFrame:
    rows = []
    widths: dict[str, int] = {}
    for end, pose in _poses(lines):
        widths = widths or {bone: len(values) for bone, values in pose.items()}
        if widths.get("root") != 6:
            raise _LineError(end, "the frame that ends here has no 'root' line of 6 values")
        if lacking := [bone for bone in widths if bone not in pose]:
            raise _LineError(end, f"the frame that ends here lacks {', '.join(lacking)}")
        rows.append([value for bone in widths for value in pose[bone]])
    if len(rows) < 2:
        raise _LineError(max(len(lines), 1), "the file ends before its second frame")
    names = [f"{bone}_{place}" for bone, width in widths.items() for place in range(width)]
    return pd.DataFrame(np.array(rows), columns=names)


def _poses(lines: list[str]) -> Iterator[tuple[int, Pose]]:
    """Each frame's last line and bones. No frame has a bone or width that the first has not."""
    frame, end = None, 0
    pose: Pose = {}
    first = pose
    for number, line in enumerate(lines, start=1):
        words = line.split()
        if not words or words[0].startswith(("#", ":")):
            continue
        if len(words) == 1 and words[0].isdecimal():
            if frame is not None:
                yield end, pose
                if int(words[0]) != frame + 1:
                    raise _LineError(number, f"expected frame {frame + 1}, found {words[0]}")
                pose = {}
            frame = int(words[0])
        elif frame is None:
            raise _LineError(number, f"expected a frame number, found {line.strip()[:40]!r}")
        else:
            bone, values = words[0], _numbers(words, number)
            if bone in pose:
                raise _LineError(number, f"frame {frame} has {bone!r} twice")
            if pose is not first and len(values) != (width := len(first.get(bone, ()))):
                raise _LineError(
                    number, f"{bone!r} has {len(values)} values, but {width} in the first frame"
                )
            pose[bone] = values
        end = number
    if frame is not None:
        yield end, pose


def _numbers(words: list[str], number: int) -> list[float]:
    try:
        values = list(map(float, words[1:]))
    except ValueError:
        values = []
    if not values or not math.isfinite(sum(values)):
        found = " ".join(words)[:80]
        raise _LineError(number, f"expected a bone's name and finite numbers, found {found!r}")
    return values
