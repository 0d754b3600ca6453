import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from sksde.datasets import fetch_cmu_mocap, read_amc

SPINE = dict.fromkeys(["lowerback", "upperback", "thorax", "lowerneck", "upperneck", "head"], 3)
ARM = {"clavicle": 2, "humerus": 3, "radius": 1, "wrist": 1, "hand": 2, "fingers": 1, "thumb": 2}
LEG = {"femur": 3, "tibia": 1, "foot": 2, "toes": 1}
LIMBS = {side + bone: n for limb in (ARM, LEG) for side in "rl" for bone, n in limb.items()}
BONES = {"root": 6, **SPINE, **LIMBS}
MOTION = np.random.default_rng(0).uniform(-80, 80, (4, 62)).round(4)


def amc(motion=MOTION, unit="DEGREES"):
    """Three lines of header, then 30 lines a frame."""
    lines = ["#!OML:ASF C:\\walker.ASF", ":FULLY-SPECIFIED", f":{unit}"]
    for frame, pose in enumerate(motion, start=1):
        parts = np.split(pose, np.cumsum(list(BONES.values()))[:-1])
        lines.append(str(frame))
        lines += [" ".join([bone, *map(str, v)]) for bone, v in zip(BONES, parts, strict=True)]
    return "\n".join(lines) + "\n"


def read(folder, text, **options):
    path = folder / "trial.amc"
    path.write_bytes(text.encode())
    return read_amc(path, **options)


def test_all_channels_are_read_as_written(tmp_path):
    motion = read(tmp_path, amc(), channels="all", frame_rate=60)
    assert_allclose(motion, MOTION)
    assert_allclose(motion.index, np.arange(4) / 60)


def test_usual_channels(tmp_path):
    motion = read(tmp_path, amc())
    assert motion.shape == (4, 50)
    assert motion.filter(regex="toes|fingers|thumb|clavicle").empty
    assert_allclose(motion.iloc[:, :3], np.diff(MOTION[:, :3], axis=0)[[0, 1, 2, 2]])
    assert_allclose(motion["lfoot_1"], MOTION[:, -2])


def test_a_full_turn_is_not_a_jump(tmp_path):
    turning = MOTION.copy()
    turning[:, 4] = [170, 178, -174, -166]
    assert_allclose(read(tmp_path, amc(turning))["root_4"], [170, 178, 186, 194])


def test_radians_give_the_same_motion(tmp_path):
    radians = np.c_[MOTION[:, :3], np.radians(MOTION[:, 3:])]
    assert_frame_equal(read(tmp_path, amc(radians, "RADIANS")), read(tmp_path, amc()))


@pytest.mark.parametrize(
    ("old", "new"), [("\n", "\r\n"), ("\n", " \n\n"), (" ", "\t"), ("#!", "\ufeff#!é")]
)
def test_spelling_changes_nothing(tmp_path, old, new):
    assert_frame_equal(read(tmp_path, amc().replace(old, new)), read(tmp_path, amc()))


@pytest.mark.parametrize(
    ("number", "line", "message"),
    [
        (1, "<html>", "line 1: expected a frame number"),
        (5, "root 1 2 3", "line 33: .* no 'root' line"),
        (34, "7", "line 34: expected frame 2"),
        (36, "lowerback 1 2", "line 36: 'lowerback' has 2 values, but 3"),
        (36, "lowerback 1 nan 3", "line 36: .*finite numbers"),
        (36, "lowerback 1,5 2 3", "line 36: .*finite numbers"),
        (36, "tail 1", "line 36: 'tail'"),
        (37, "lowerback 1 2 3", "line 37: .*twice"),
        (36, "", "line 63: .*lacks lowerback"),
    ],
)
def test_malformed_file_is_named_with_its_line(tmp_path, number, line, message):
    lines = amc().split("\n")
    lines[number - 1] = line
    with pytest.raises(ValueError, match=f"trial.amc, {message}"):
        read(tmp_path, "\n".join(lines))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, len(amc()) - 1))
def test_a_cut_within_a_frame_is_noticed(tmp_path_factory, length):
    last = amc()[:length].rstrip().rpartition("\n")[2]
    if length < len(amc(MOTION[:1])) + 1 or not re.fullmatch(r"ltoes -?\d.*", last):
        with pytest.raises(ValueError, match=r"trial.amc, line \d+"):
            read(tmp_path_factory.getbasetemp(), amc()[:length])


def test_the_last_line_needs_no_break(tmp_path):
    assert_frame_equal(read(tmp_path, amc().rstrip()), read(tmp_path, amc()))


class Database(BaseHTTPRequestHandler):
    """Subject 7. Trial 1 is sound, 2 breaks off between frames, and 3 is a web page."""

    def do_GET(self):
        self.server.requests.append(self.path)
        replies = {
            "/07/07_01.amc": (amc(), len(amc())),
            "/07/07_02.amc": (amc(MOTION[:2]), len(amc())),
            "/07/07_03.amc": ("<html>\n", 7),
        }
        reply = self.server.first.pop(0) if self.server.first else replies.get(self.path, 404)
        if isinstance(reply, int):
            return self.send_error(reply)
        body, promised = reply
        self.send_response(200)
        if promised:
            self.send_header("Content-Length", str(promised))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("sksde.datasets._cmu._PAUSES", (0,) * 4)
    with HTTPServer(("127.0.0.1", 0), Database) as server:
        server.requests, server.first = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(server, tmp_path):
    url = f"http://127.0.0.1:{server.server_port}"
    return lambda trials, **options: fetch_cmu_mocap(
        7, trials, data_home=tmp_path, base_url=url, **options
    )


def test_a_trial_is_downloaded_once(fetch, server, tmp_path):
    (first,), (second,) = fetch([1]), fetch(1, download_if_missing=False)
    assert server.requests == ["/07/07_01.amc"]
    assert_frame_equal(first, read(tmp_path, amc()))
    assert_frame_equal(first, second)


def test_a_damaged_cache_is_replaced(fetch, tmp_path):
    (sound,) = fetch(1)
    (cached,) = (tmp_path / "cmu_mocap").iterdir()
    cached.write_text(amc(MOTION + 1))
    with pytest.raises(OSError, match="no intact 07_01"):
        fetch(1, download_if_missing=False)
    assert_frame_equal(fetch(1)[0], sound)
    assert cached.read_text() == amc()


@pytest.mark.parametrize(
    ("trial", "error", "message"),
    [
        (2, OSError, "07_02.amc, line 64: the download broke off"),
        (3, ValueError, "07_03.amc, line 1: expected a frame number"),
        (4, OSError, "07_04.amc: HTTP Error 404"),
    ],
)
def test_a_bad_download_leaves_no_cache(fetch, tmp_path, trial, error, message):
    with pytest.raises(error, match=message):
        fetch(trial)
    assert not list(tmp_path.rglob("*"))


@pytest.mark.parametrize("failure", [503, 429, (amc(MOTION[:2]), len(amc()))])
def test_a_passing_failure_is_tried_again(fetch, server, failure):
    server.first = [failure] * 3
    assert len(fetch(1)[0]) == len(fetch(1, download_if_missing=False)[0]) == 4


def test_a_missing_trial_is_asked_for_once(fetch, server):
    with pytest.raises(OSError, match="404"):
        fetch(4)
    assert len(server.requests) == 1


@pytest.mark.parametrize("cut", [amc(MOTION[:2]), amc()[:-3], amc()[:999]])
def test_a_download_without_its_length_is_confirmed_and_not_cached(fetch, server, tmp_path, cut):
    server.first = [(cut, None), (amc(), None), (amc(), None)]
    assert_allclose(fetch(1, channels="all")[0], MOTION)
    assert not list(tmp_path.rglob("*"))


def test_bad_arguments_are_refused_before_any_download(fetch, server):
    with pytest.raises(TypeError, match="trials"):
        fetch([1, "02"])
    with pytest.raises(ValueError, match="channels"):
        fetch(1, channels="some")
    assert not server.requests
