"""Taking the home folder, the user's name, the host's name and secrets out of what is made to be shared."""

from __future__ import annotations

import json
import os
import re
import socket
from typing import Any

from ..io.files import USER, user_name

_HOST = "$HOST"
# These say nothing about anyone, and are words that a message may need.
_NOBODY = ("root", "user", "test", "localhost")
_SHORTEST_NAME = 3
_SECRET = r"\w*(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|_KEY)(?![A-Z])\w*"
_STRING = r'(?:[^"\\\n]|\\.)*'
_MESSAGE = re.compile(rf'^ *"(?:reason|detail|error)": "{_STRING}|"notes": \[\n(?: *"{_STRING}",?\n)*', re.MULTILINE)
_PATH = re.compile(r"(?:(?<![\w./-])|(?<=\\n))/[^\s\"]+")


def anonymous(document: str) -> str:
    """`document` is indented JSON. A name is replaced in paths and in messages, but not where it is also a label's."""
    if home := _escaped(os.path.expanduser("~").rstrip("/")):  # noqa: PTH111  Path.home() raises without a home.
        document = re.sub(rf"(?:(?<![\w./-])|(?<=\\n)){home}(?![\w-])", "~", document)
    host = socket.gethostname()
    for name, placeholder in ((host, _HOST), (host.partition(".")[0], _HOST), (user_name(), USER)):
        if len(name) >= _SHORTEST_NAME and name not in _NOBODY and name in document:
            document = _within(_PATH, rf"(?<=/){_escaped(name)}(?![\w.-])", placeholder, document)
            document = _within(_MESSAGE, rf'(?<![\w\\/$-]){_escaped(name)}(?![\w-]|": )', placeholder, document)
    for secret in re.findall(rf'"{_SECRET}": "({_STRING})"', document):  # Of `--option LABEL.env.NAME`.
        if len(secret) > 2 * _SHORTEST_NAME:
            document = re.sub(rf'(?<=[=" ]){re.escape(secret)}(?=[; ]|"(?!:))', "…", document)
    return document


def _escaped(text: str) -> str:
    return re.escape(json.dumps(text, ensure_ascii=False)[1:-1])


def _within(places: re.Pattern[str], pattern: str, replacement: str, document: str) -> str:
    return places.sub(lambda place: re.sub(pattern, replacement, place[0]), document)


def without_private_data(record: Any) -> Any:
    return json.loads(anonymous(json.dumps(record, indent=1, ensure_ascii=False)))
