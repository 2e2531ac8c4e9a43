"""Reading YAML into a model, with errors that name the file and the key."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from ..contract.errors import UsageError, unknown_name
from .text_files import read_whole

Model = TypeVar("Model", bound=BaseModel)

MOST_CHARACTERS = 2**20
MOST_VALUES = 200_000
DEEPEST = 20


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last, and a document that would explode."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        #: The values under each finished node and its height, with every alias written out.
        self._sizes: dict[int, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, is_alias = self.peek_event().start_mark, self.check_event(yaml.AliasEvent)  # type: ignore[no-untyped-call]
        too_deep = yaml.MarkedYAMLError(problem=f"it nests deeper than the limit of {DEEPEST}", problem_mark=mark)
        if self._depth == DEEPEST:
            raise too_deep
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            children = [each for pair in node.value for each in pair] if node.id == "mapping" else node.value
            below = [self._sizes[id(child)] for child in children] if node.id != "scalar" else []
            self._sizes[id(node)] = (1 + sum(n for n, _ in below), 1 + max((height for _, height in below), default=0))
        elif id(node) not in self._sizes:
            raise yaml.MarkedYAMLError(problem="this alias stands inside its own anchor", problem_mark=mark)
        values, height = self._sizes[id(node)]
        if values > MOST_VALUES:
            problem = f"with its aliases written out, it has more than the limit of {MOST_VALUES:,} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        if height > DEEPEST:
            raise too_deep
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"the key {key.value} is repeated", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path, model: type[Model]) -> Model:
    text = read_whole(path, MOST_CHARACTERS)
    if found := re.search("[\ud800-\udfff]", text):
        line = text.count("\n", 0, found.start()) + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8 or UTF-16; save the file as one of them.")
    if found := re.search(r"(?m)^(?=.*\S) *\t", text) if re.search(r"(?m)^ +[^\s#]", text) else None:
        line = text.count("\n", 0, found.start()) + 1
        raise UsageError(
            f"{path}, line {line}: it is indented with tabs and with spaces, which leaves the nesting open."
        )
    try:
        document = yaml.load(text.replace("\t", "  ").rstrip("\x1a"), _Loader)
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{place}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not YAML: {' '.join(str(error).split())}.") from None
    if not isinstance(document, dict):
        raise UsageError(f"{path} must hold a mapping of keys to values.")
    try:
        return validated(model, document, str(path))
    except UsageError as error:
        cause = str(error).removeprefix(f"{path}: ")
        raise UsageError(f"{place_in(path, document, cause)}: {cause}") from None


def place_in(path: Path, values: Mapping[str, Any], message: str) -> str:
    """The file, and the line of the key that `message` is about, where one line can be told."""
    words = re.findall(r"\w+", message.lower())
    keys = sorted((str(key) for key in values if str(key).lower() in words), key=lambda key: words.index(key.lower()))
    lines = list(enumerate(read_whole(path, MOST_CHARACTERS).splitlines(), start=1))
    for key in keys[:1]:
        found = [(number, line) for number, line in lines if re.search(rf"(?<![\w#]){re.escape(key)}[\"']?\s*:", line)]
        found = [(number, line) for number, line in found if len(found) == 1 or str(values.get(key)) in line]
        if len(found) == 1:
            return f"{path}, line {found[0][0]}"
    return str(path)


def spelt_as(word: str, names: Collection[str]) -> str:
    """The name that it is, in any letter case, or else itself."""
    return word if word in names else next((name for name in names if name.lower() == str(word).lower()), word)


def folded(values: Mapping[str, Any], names: Collection[str], origin: str) -> dict[str, Any]:
    """With its keys spelt as in `names`."""
    result: dict[str, Any] = {}
    for key, value in values.items():
        name = spelt_as(key, names)
        if name in result:
            raise UsageError(f"{origin}: {name} is given twice.")
        result[name] = value
    return result


def validated(model: type[Model], values: dict[str, Any], origin: str) -> Model:
    values = folded(values, model.model_fields, origin)
    for key in values:
        if key not in model.model_fields:
            raise UsageError(f"{origin}: {unknown_name('key', str(key), model.model_fields)}")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{origin}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
