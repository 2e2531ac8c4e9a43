"""The models of a suite's suite.yaml, and of a user's own preset file."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from ..io.installing import remedy
from .model import PublishedTable, Schedule
from .parameters import Parameter


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Preset(_Strict):
    summary: str = ""
    #: A list of values is a sweep.
    set: dict[str, Any] = {}
    #: Named cases, each with parameters on top of `set`.
    cases: dict[str, dict[str, Any]] = {}
    rounds: int | None = Field(default=None, ge=1)
    seconds: float | None = Field(default=None, gt=0)
    timeout: float | None = Field(default=None, gt=0)
    schedule: Schedule | None = None
    #: Backends that are too slow to be among the defaults, by type of device or "any".
    leave_out: dict[str, list[str]] = {}

    @field_validator("seconds", "timeout", mode="before")
    @classmethod
    def _with_a_decimal_comma(cls, value: Any, field: ValidationInfo) -> Any:
        return Parameter(type="float").parse(str(field.field_name), value) if isinstance(value, str) else value


class UserPreset(Preset):
    suite: str
    #: One of the suite's presets to start from. Without it, the parameters' defaults are the start.
    preset: str | None = None
    backends: list[str] = []
    options: dict[str, dict[str, Any]] = {}
    device: str | None = None
    dtype: str | None = None
    threads: int | None = None


class BackendEntry(_Strict):
    #: Relative to the suite's package if it starts with a dot.
    module: str
    summary: str = ""
    #: Top-level modules without which it is unavailable.
    needs: list[str] = []
    #: How to get them. `extra:NAME` stands for the command that installs that extra of speechbench.
    install: str | None = None
    #: The interpreter from `make peers` to use where this one lacks them.
    peer: str | None = None
    #: The types of device that it runs on. Empty for all.
    devices: list[str] = []
    #: False for one that runs only when it is named.
    default: bool = True
    options: dict[str, Parameter] = {}
    #: Any option that starts with this is passed on unchecked.
    open_options: str | None = None

    @field_validator("install")
    @classmethod
    def _with_commands(cls, text: str | None) -> str | None:
        return text and remedy(text)


class SharedBackends(_Strict):
    backends: dict[str, BackendEntry]


class Throughput(_Strict):
    metric: str
    unit: str
    #: The counter whose rate it is, if the metric has another name than COUNTER_per_second.
    counter: str | None = None


class Manifest(_Strict):
    summary: str
    #: Raised whenever the workload's inputs or arithmetic change, since results then stop being comparable.
    version: int
    #: MODULE:CLASS, relative to the suite's package if it starts with a dot.
    workload: str
    throughput: Throughput | None = None
    #: A metric, a fraction such as an error rate, that stands beside every speed.
    quality: str | None = None
    parameters: dict[str, Parameter] = {}
    presets: dict[str, Preset]
    backends: dict[str, BackendEntry]
    #: Those of the harness's own backends that are among this suite's defaults. The others run when they are named.
    shared_defaults: list[str] = []
    shows_stages: bool = False
    #: PACKAGE:FILE, a YAML file of `PublishedTables`.
    published: str | None = None
    #: PACKAGE:FILE, where `speechbench golden` keeps the golden values.
    golden: str | None = None


class ConformanceCase(_Strict):
    #: A backend must pass it. It may decline the others.
    core: bool = False
    #: Too large for a laptop, and run only on request.
    large: bool = False
    #: The precisions that cannot hold its values.
    beyond: list[Literal["fp16", "bf16", "int8"]] = []
    set: dict[str, Any] = {}
    #: On top of what the parameters resolve to: for inputs that no parameter can ask for.
    data: dict[str, Any] = {}


class Conformance(_Strict):
    """A suite's conformance.yaml."""

    set: dict[str, Any] = {}
    cases: dict[str, ConformanceCase] = Field(min_length=1)


class PublishedTables(_Strict):
    tables: list[PublishedTable]
