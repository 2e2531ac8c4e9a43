"""Fills in the fields that a results.json from speechbench 0.1 lacks. It has these facts only as sentences."""

from __future__ import annotations

import re

from .model import Row

_FALL_BACK = re.compile(
    r"f[ae]ll back|partly on the CPU|left other graphs|in software|pass through the host|could not be"
)


def migrated(row: Row) -> Row:
    missing = {
        "fall_backs": [note for note in row.notes if _FALL_BACK.search(note)],
        "lacks_function": "defines no function" in (row.reason or ""),
    }
    return row.model_copy(update={name: value for name, value in missing.items() if name not in row.model_fields_set})
