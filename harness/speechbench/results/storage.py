"""Loading and saving results.json. Loading never runs code, and saving leaves the home folder's path out."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ..contract.errors import UsageError
from ..files import write_atomically
from .model import SCHEMA_VERSION, Results

FILE_NAME = "results.json"


def load_results(path: Path) -> Results:
    """Read a results.json, or the one in a folder."""
    file = path / FILE_NAME if path.is_dir() else path
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not JSON, or is cut short: {error}.") from None
    version = document.get("schema") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise UsageError(f"{file} is not a speechbench results file: it has no schema number.")
    if version > SCHEMA_VERSION:
        raise UsageError(f"{file} has schema {version}; this speechbench reads up to {SCHEMA_VERSION}. Upgrade it.")
    try:
        results = Results.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"])
        raise UsageError(f"{file} is not a valid results file: {where}: {first['msg']}.") from None
    for row in results.results:
        is_timed = row.status == "ok" and results.plan.kind == "run"
        if not all(row.rounds) or (is_timed and not (row.median_s and row.rounds)):
            raise UsageError(f"{file} is not a valid results file: the row of {row.backend} lacks its times.")
    return results


def save_results(results: Results, folder: Path) -> None:
    write_atomically(folder / FILE_NAME, to_json(results) + "\n")


def to_json(model: BaseModel) -> str:
    """`model` as it is stored, with the home folder written as ~."""
    text = model.model_dump_json(by_alias=True, indent=1)
    home = json.dumps(str(Path.home()), ensure_ascii=False)[1:-1].rstrip("/")
    return re.sub(rf"(?:(?<![\w./-])|(?<=\\n)){re.escape(home)}(?![\w-])", "~", text) if home else text


def as_stored(model: BaseModel) -> Any:
    return json.loads(to_json(model))
