"""Files that are whole or absent, and the cache folder."""

from __future__ import annotations

import contextlib
import getpass
import os
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

PARTIAL_SUFFIX = ".partial"
USER = "$USER"


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` so that a kill at any moment leaves the old content or the new."""
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    with replacing(path) as partial:
        try:
            _write_unnamed_then_link(partial, data)
        except (AttributeError, OSError):  # Only Linux has unnamed files, and not on every file system.
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if the block ends well."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):  # The user knows nothing of the partial file.
            error.filename = str(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _write_unnamed_then_link(path: Path, data: bytes) -> None:
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        with os.fdopen(os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o666, dir_fd=folder), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            os.link(f"/proc/self/fd/{file.fileno()}", path.name, dst_dir_fd=folder)
    finally:
        os.close(folder)


def local_path(text: str) -> Path:
    """With what results.json writes for the home folder and the user's name filled in."""
    parts = Path(os.path.expanduser(text)).parts  # noqa: PTH111  Path's own raises for an unknown ~name.
    return Path(*(user_name() or part if part == USER else part for part in parts))


def user_name() -> str:
    """Empty for a user without a name, as in many containers."""
    with contextlib.suppress(KeyError, OSError):
        return getpass.getuser()
    return ""


def cache_folder(name: str) -> Path:
    """A folder for what can be made again. Falls back on the temporary folder where the home is read-only."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or local_path("~/.cache")) / "speechbench"
    folder = Path(os.environ.get("SPEECHBENCH_CACHE") or default) / name
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        folder = Path(tempfile.gettempdir()) / f"speechbench-{os.getuid()}-{name}"
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder
