"""Downloading a file once, and keeping it only if it has the expected checksum."""

from __future__ import annotations

from pathlib import Path

from ..contract.errors import UsageError
from .files import cache_folder, write_atomically

_TIMEOUT_S = 20


def checked_download(url: str, sha256: str, max_bytes: int) -> Path:
    """Return the cached copy of `url`, which is downloaded first if it is missing or damaged."""
    import http.client
    import urllib.request

    import pooch

    def fetch(url: str, file: str, _: object) -> None:
        """pooch's own downloaders have no size limit, take no file:// URL, and make files that others cannot read."""
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_S) as response:
                content = response.read(max_bytes)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise UsageError(f"cannot download {url}: {error}.") from None
        write_atomically(Path(file), content)

    name = sha256[:16] + Path(url).suffix
    try:
        return Path(pooch.retrieve(url, sha256, name, cache_folder("downloads"), downloader=fetch))
    except ValueError:
        raise UsageError(f"the download from {url} does not have the SHA-256 checksum {sha256}.") from None
