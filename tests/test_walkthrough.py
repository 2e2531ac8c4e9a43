"""docs/walkthrough.md, block by block. `… text …` must be in a command's output, and `[exit N]` is its status."""

import os
import re
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

PAGE = Path(__file__).parent.parent / "docs" / "walkthrough.md"


@pytest.mark.slow
def test_every_block_does_what_the_page_says(tmp_path):
    # An environment on top of this one, so that the page's `pip install` changes nothing here.
    venv.create(home := tmp_path / "environment")
    (packages,) = home.glob("lib/python*/site-packages")
    (packages / "outer.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    for program in ("speechbench", "pip"):
        (home / "bin" / program).write_text(f'#!/bin/sh\nexec "{home}/bin/python" -m {program} "$@"')
        (home / "bin" / program).chmod(0o755)
    # For pip, 0 here means that it builds with this environment's setuptools, and so needs no network.
    env = {**os.environ, "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}", "PIP_NO_BUILD_ISOLATION": "0"}
    (folder := tmp_path / "work").mkdir()

    commands = 0
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        if language != "console":
            file = folder / block.splitlines()[0].removeprefix("# ")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(block)
            continue
        for command, said in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
            status = re.search(r"\[exit (\d+)\]", said)
            assert done.returncode == (int(status[1]) if status else 0), (command, done.stdout, done.stderr)
            for text in re.findall("… (.*) …", said):
                assert text in done.stdout, command
            commands += 1
    assert commands == PAGE.read_text("utf-8").count("\n$ ") > 0
