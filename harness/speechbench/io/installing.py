"""How to install an extra. By its path, since the name on PyPI is not ours."""

from __future__ import annotations

import contextlib
import importlib
import json
import re
import shlex
import sys
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ..contract.errors import UsageError
from .files import local_path

EXTRA = re.compile(r"extra:([\w-]+)")


def install_command(extra: str) -> str:
    """From wherever pip says that this speechbench came from."""
    python = Path(sys.executable)
    shown = python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python
    pip = f"{shlex.quote(str(shown))} -m pip install"
    with contextlib.suppress(metadata.PackageNotFoundError, ValueError, KeyError):
        origin = json.loads(metadata.distribution("speechbench").read_text("direct_url.json") or "")
        url = urlsplit(origin["url"])
        if "vcs_info" in origin:
            public = url._replace(netloc=url.netloc if url.scheme == "ssh" else url.netloc.rpartition("@")[2]).geturl()
            return f'{pip} "speechbench[{extra}] @ git+{public}@{origin["vcs_info"]["commit_id"]}"'
        path = Path(unquote(url.path))
        if url.scheme == "file" and path.exists():
            editable = " -e" if origin.get("dir_info", {}).get("editable") else ""
            home = local_path("~")
            if path != Path.cwd() and path.is_relative_to(home):  # Reports write it as ~, which quotes would disarm.
                return f'{pip}{editable} ~/"{path.relative_to(home)}[{extra}]"'
            return f'{pip}{editable} "{"." if path == Path.cwd() else path}[{extra}]"'
    return f'{pip} ".[{extra}]", in a clone of speechbench'


def need(module: str, extra: str) -> Any:
    """A module that this extra brings."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:
        cause = f"this needs {module}, which does not load ({error})."
        raise UsageError(f"{cause} To get it: {install_command(extra)}") from None


def remedy(text: str) -> str:
    """A backend's `install`, in which `extra:NAME` stands for the command that installs that extra."""
    return EXTRA.sub(lambda match: install_command(match[1]), text)
