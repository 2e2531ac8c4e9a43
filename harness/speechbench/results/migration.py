"""Fills in the fields that a results.json from speechbench 0.1 lacks. It has these facts only as sentences."""

from __future__ import annotations

from ..released import reads_as_fall_back
from .model import Row


def migrated(row: Row) -> Row:
    missing = {
        "fall_backs": [note for note in row.notes if reads_as_fall_back(note)],
        "lacks_function": "defines no function" in (row.reason or ""),
    }
    return row.model_copy(update={name: value for name, value in missing.items() if name not in row.model_fields_set})
