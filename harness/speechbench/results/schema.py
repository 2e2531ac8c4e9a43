"""The JSON Schema of results.json. `python -m speechbench.results.schema` prints it."""

from __future__ import annotations

import json
from typing import Any

from .model import SCHEMA_VERSION, Results


def json_schema() -> dict[str, Any]:
    schema = Results.model_json_schema(by_alias=True)
    schema["properties"]["schema"] = {"const": SCHEMA_VERSION}
    schema["required"] = ["schema", *schema["required"]]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "speechbench results.json"}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
