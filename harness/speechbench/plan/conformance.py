"""The Plan of a validation: a suite's conformance cases, for the backends that were named."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..contract.errors import UsageError, unknown_name
from .build import DEFAULT_PRESET, Machine, Source, assemble
from .cases import expand_cases, parse_settings
from .compilers import COMPILE
from .discovery import InstalledSuite, load_suite, suite_names
from .manifest import Conformance, ConformanceCase
from .model import Plan, PlannedCase
from .request import Request
from .spec import parse_spec


def build_validation(request: Request, machine: Machine, only: Sequence[str] = (), large: bool = False) -> Plan:
    """`only` names the cases to keep, and may name large ones."""
    suites = [load_suite(name) for name in (suite_names() if request.suite == "all" else [request.suite])]
    known = [name for suite in suites for name in _conformance(suite).cases]
    for name in sorted(set(only) - set(known)):
        raise unknown_name("case", name, dict.fromkeys(known))
    # With `all`, a backend is validated in each suite that has it. If none has, the first suite reports the error.
    homeless = [text for text in request.backends if not any(_has_backend(suite, text) for suite in suites)]
    plans = []
    for suite in suites:
        backends = [text for text in request.backends if text in homeless or _has_backend(suite, text)]
        others = tuple(parse_spec(text).label + "." for text in request.backends if text not in backends)
        options = [option for option in request.options if not option.startswith(others)]
        if (backends or not request.backends) and (cases := conformance_cases(suite, only, large)):
            own = replace(request, backends=backends, options=options)
            plan = assemble(Source(suite, "conformance", []), own, cases, machine)
            plans.append(plan.model_copy(update={"kind": "validation", "rounds": 0}))
    if not plans:
        raise UsageError("no suite has both these backends and these cases.")
    command = request.command("validate")
    for name in only:
        command += ["--case", name]
    if large:
        command.append("--large")
    return plans[0].model_copy(update={"command": command, "followed_by": plans[1:]})


def conformance_cases(suite: InstalledSuite, only: Sequence[str] = (), large: bool = False) -> list[PlannedCase]:
    conformance, parameters = _conformance(suite), suite.manifest.parameters
    planned = []
    for name, case in conformance.cases.items():
        if name in only if only else large or not case.large:
            common, own = (parse_settings(parameters, each.set) for each in (conformance, case))
            for each in expand_cases(suite, name, [common], {name: own}, {})[0]:
                kind = {"core": case.core, "beyond": case.beyond}
                planned.append(each.model_copy(update={**kind, "data": each.data | case.data}))
    return planned


def _conformance(suite: InstalledSuite) -> Conformance:
    """A suite without conformance.yaml is validated on its default preset."""
    if found := suite.conformance():
        return found
    preset = suite.manifest.presets.get(DEFAULT_PRESET)
    named = (preset and preset.cases) or {DEFAULT_PRESET: {}}
    cases = {name: ConformanceCase(core=True, set=settings) for name, settings in named.items()}
    return Conformance(set=preset.set if preset else {}, cases=cases)


def _has_backend(suite: InstalledSuite, text: str) -> bool:
    spec = parse_spec(text)
    return spec.is_file or spec.name.partition(":")[0] == COMPILE or spec.name in suite.backends
