"""What planning needs for the model hub: its libraries, and a quick answer where there is no network."""

from __future__ import annotations

import http.client
import threading
import urllib.error
import urllib.request
from typing import Any

import speechbench.io

_PATIENCE_S = 5.0


def need(module: str) -> Any:
    return speechbench.io.need(module, "whisper")


def unreachable() -> str | None:
    """Why the hub cannot be reached. Its own client would retry for minutes."""
    settings = need("huggingface_hub.constants")
    if settings.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set"
    causes: list[object] = [f"no answer within {_PATIENCE_S:g} s"]

    def ask() -> None:
        try:
            urllib.request.urlopen(urllib.request.Request(settings.ENDPOINT, method="HEAD"), timeout=60).close()
            causes.append(None)
        except urllib.error.HTTPError:
            causes.append(None)  # That is an answer.
        except (OSError, ValueError, http.client.HTTPException) as error:
            causes.append(getattr(error, "reason", error))

    asking = threading.Thread(target=ask, daemon=True)  # No timeout covers the lookup of a name.
    asking.start()
    asking.join(_PATIENCE_S)
    return None if causes[-1] is None else f"the model hub cannot be reached ({causes[-1]})"
