"""The backend `compile:NAME`, which stands for as many backends as torch.compile has."""

from __future__ import annotations

import difflib
from importlib.metadata import entry_points

from ..contract.errors import UsageError, unknown_name
from .discovery import InstalledSuite
from .manifest import BackendEntry
from .parameters import Parameter

COMPILE = "compile"
# These are listed only to recognise a misspelling without importing torch. The worker looks up any other name.
_WELL_KNOWN = (
    "inductor",
    "eager",
    "aot_eager",
    "aot_ts",
    "cudagraphs",
    "hidet",
    "openvino",
    "openxla",
    "tensorrt",
    "tvm",
)


def compile_entry(suite: InstalledSuite, compiler: str) -> BackendEntry:
    if not compiler:
        raise UsageError("compile needs the name of a torch.compile backend, as in compile:inductor.")
    known = dict.fromkeys([*_WELL_KNOWN, *entry_points(group="torch_dynamo_backends").names])
    is_variant = compiler.startswith(tuple(f"{name}_" for name in known))
    if compiler not in known and not is_variant and difflib.get_close_matches(compiler.lower(), known, cutoff=0.8):
        raise unknown_name("backend", f"{COMPILE}:{compiler}", [f"{COMPILE}:{name}" for name in known])
    entry = suite.backends[COMPILE]
    fixed = Parameter(type="str", default=compiler, choices=[compiler])
    return entry.model_copy(update={"options": {"compiler": fixed, **entry.options}})
