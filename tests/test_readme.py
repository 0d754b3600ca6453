"""The README's comparison is a script to paste, so doctest does not run it."""

import re
import textwrap
from pathlib import Path

README = Path(__file__).parents[1].joinpath("README.rst").read_text("utf-8")


def block(language):
    return textwrap.dedent(re.search(rf"code-block:: {language}\n\n((?:    .*\n|\n)+)", README)[1])


def test_the_comparison_prints_what_is_shown(capsys):
    exec(block("python"), {})
    assert capsys.readouterr().out.strip() == block("text").strip()
