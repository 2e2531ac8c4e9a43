"""Typed settings with ranges: a suite's parameters and a backend's options."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from ..contract.errors import UsageError, unknown_name
from ..io.files import local_path
from ..io.text_files import decimal

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class Parameter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    #: A `path` is a file's path or one of `choices`.
    type: Literal["int", "float", "bool", "str", "path"]
    default: Any = None
    min: float | None = None
    max: float | None = None
    choices: list[Any] = []
    #: For a `path`: other names that it takes, where no such file exists, as a regular expression.
    pattern: str | None = None
    #: For an option: the backend cannot run without it.
    required: bool = False
    #: Parameters that setting this one unsets.
    excludes: list[str] = []
    #: Its value names code, so a preset file may not set it.
    runs_code: bool = False
    help: str = ""

    @classmethod
    def like(cls, default: Any) -> Parameter:
        """The parameter that a bare default value implies."""
        kind = type(default).__name__
        return cls.model_validate({"type": kind if kind in ("int", "float", "bool") else "str", "default": default})

    def parse(self, name: str, value: Any, relative_to: Path | None = None) -> Any:
        """`value`, from a flag or from YAML, as this type. Raises `UsageError` if it is out of range."""
        text = str(value).strip()
        if value is None or not text or isinstance(value, (dict, list)):
            raise UsageError(f"{name} needs a single value, not {value!r}.")
        if self.type == "path":
            return text if text in self.choices else self._existing_path(name, text, relative_to)
        parsed = self._convert(name, text)
        parsed = next((each for each in self.choices if str(each).lower() == str(parsed).lower()), parsed)
        if self.choices and parsed not in self.choices:
            raise unknown_name(name, text, map(str, self.choices))
        if (self.min is not None and parsed < self.min) or (self.max is not None and parsed > self.max):
            raise UsageError(f"{name}={text} is out of range: it must be {self.describe_range()}.")
        return parsed

    def describe_range(self) -> str:
        choices = [str(choice) for choice in self.choices] + (["a path"] if self.type == "path" else [])
        if choices:
            return " | ".join(choices)
        if self.min is not None and self.max is not None:
            return f"from {self.min:.10g} to {self.max:.10g}"
        if self.min is not None:
            return f"at least {self.min:.10g}"
        return self.type if self.max is None else f"at most {self.max:.10g}"

    def _convert(self, name: str, text: str) -> Any:
        try:
            if self.type == "int":
                return int(text)
            if self.type == "float":
                if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
                    raise UsageError(f"{name} is {text!r}, which may be thousands or decimals; write a decimal point.")
                if not math.isfinite(decimal(text)):
                    raise ValueError(text)
                return decimal(text)
            return _BOOLEANS[text.lower()] if self.type == "bool" else text
        except (ValueError, KeyError):
            wanted = {"int": "a whole number", "float": "a number", "bool": "true or false"}[self.type]
            raise UsageError(f"{name} must be {wanted}, not {text!r}.") from None

    def _existing_path(self, name: str, text: str, relative_to: Path | None) -> str:
        path = (relative_to or Path.cwd()) / local_path(text)
        if os.path.exists(path):  # noqa: PTH110  Path's raises for a long name.
            return str(path)
        if self.pattern and re.fullmatch(self.pattern, text):
            return text
        hint = f" Nor is it a name: {unknown_name(name, text, self.choices)}" if self.choices else ""
        raise UsageError(f"{name}: there is no file {text}.{hint}")
