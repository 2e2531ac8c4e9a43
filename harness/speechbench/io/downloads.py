"""Fetching a file once, and only if it is the file that was meant."""

from __future__ import annotations

import hashlib
import http.client
import urllib.request
from pathlib import Path

from ..contract.errors import UsageError
from .files import cache_folder, write_atomically

_TIMEOUT_S = 20


def checked_download(url: str, sha256: str, max_bytes: int) -> Path:
    """The cached copy of `url`. A damaged copy is fetched again, and a download with another checksum is not kept."""
    file = cache_folder("downloads") / (sha256[:16] + Path(url).suffix)
    if file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == sha256:
        return file
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_S) as response:
            content = response.read(max_bytes)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UsageError(f"cannot download {url}: {error}.") from None
    found = hashlib.sha256(content).hexdigest()
    if found != sha256:
        raise UsageError(f"the download from {url} has the SHA-256 checksum {found}, not {sha256}.")
    write_atomically(file, content)
    return file
