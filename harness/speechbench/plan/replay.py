"""The Plan of someone else's run, made again here. Code that it names is run only if it is named again."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..contract.errors import UsageError
from .backends import with_companions
from .build import Machine, Source, assemble
from .cases import parse_settings, split_set_flags
from .compilers import COMPILE
from .discovery import InstalledSuite, load_suite
from .model import BackendConfig, Plan, PlannedCase, Refusal
from .request import Request
from .spec import Spec, parse_spec


def build_replay(theirs: Plan, request: Request, machine: Machine) -> Plan:
    """`request` has the flags, which win. Its `suite` is the file, and its backends stand in for theirs by label."""
    if theirs.kind != "run" or theirs.of_functions:
        what = "a validation" if theirs.kind != "run" else "the times of someone's own functions"
        raise UsageError(f"{request.suite} holds {what}, and no plan that could be run here.")
    first, *others = (_replay_suite(part, request, machine) for part in theirs.by_suite())
    return first.model_copy(update={"command": request.command("repro"), "followed_by": others})


def _replay_suite(theirs: Plan, request: Request, machine: Machine) -> Plan:
    suite = load_suite(theirs.suite)
    given = {parse_spec(text).label: text for text in request.backends}
    companions = {arm.companion for arm in theirs.backends}
    kept = [arm for arm in theirs.backends if arm.named or arm.label not in companions]
    reasons = {arm.label: _withheld(arm, suite, arm.label in given, request.options) for arm in kept}
    running = [arm for arm in kept if not reasons[arm.label]]
    specs = [given.pop(arm.label, "") or _spec(arm) for arm in running] + list(given.values())
    if not specs:
        raise UsageError(f"none of its backends can be run. {kept[0].label}: {reasons[kept[0].label]}")
    threads = machine.default_threads()
    options = [flag for arm in running for flag in _options(arm, suite, request, machine, threads)]
    # Applied as a preset file's are, which refuses whatever could run code.
    source = Source(suite, theirs.preset, [], Path(request.suite), options)
    own = replace(
        request,
        backends=specs,
        rounds=request.rounds or theirs.rounds,
        seconds=theirs.seconds,
        margin=f"{theirs.margin * 100:g}%",
        timeout=request.timeout or theirs.timeout_s,
    )
    plan = assemble(source, own, [_case(each, suite, request) for each in theirs.cases], machine)
    asked = {parse_spec(text).label for text in request.backends}
    arms = [arm.model_copy(update={"named": arm.label in asked}) for arm in with_companions(suite, plan.backends)]
    for arm in kept:
        if reason := reasons[arm.label]:
            refusal = Refusal(status="unavailable", reason=reason)
            arms.append(BackendConfig(label=arm.label, name=arm.name, source="", refusal=refusal))
    swept = [key for key in theirs.swept if all(key in case.params for case in plan.cases)]
    return plan.model_copy(update={"backends": arms, "swept": swept, "schedule": plan.schedule or theirs.schedule})


def _spec(arm: BackendConfig) -> str:
    spec = f"{arm.label}={arm.name}"
    if parse_spec(spec) != Spec(arm.label, arm.name):  # A label could otherwise smuggle a file or an interpreter in.
        raise UsageError(f"the label {arm.label!r} is not one that speechbench would have written.")
    return spec


def _withheld(arm: BackendConfig, suite: InstalledSuite, is_given: bool, options: Sequence[str]) -> str | None:
    """Why it is not run, with the flags that would run it."""
    entry, flags = suite.backends.get(_family(arm)), []
    is_peer = entry is not None and entry.peer and f"speechbench-peers/{entry.peer}/" in (arm.python or "")
    is_file = Spec(arm.label, arm.name).is_file or "@" in arm.name
    if not is_given and (is_file or (arm.python and not is_peer)):
        flags.append(f"--backend {arm.label}={arm.name}{f'@{arm.python}' if arm.python else ''}")
    elif not is_given and entry is None:
        return f"The backend {arm.name} is not installed here."
    named = {option.partition("=")[0] for option in options}
    settings = {**{f"env.{name}": value for name, value in arm.env.items()}, **arm.options}
    for key, value in settings.items():
        if value is not None and _runs_code(key, arm, suite) and f"{arm.label}.{key}" not in named:
            flags.append(f"--option {arm.label}.{key}={value}")
    return f"A results file may not run code. If you trust it, add: {' '.join(flags)}" if flags else None


def _family(arm: BackendConfig) -> str:
    return COMPILE if arm.name.startswith(f"{COMPILE}:") else arm.name


def _runs_code(key: str, arm: BackendConfig, suite: InstalledSuite) -> bool:
    entry = suite.backends.get(_family(arm))
    if key.startswith("env.") or entry is None:
        return key.startswith("env.")
    return entry.options[key].runs_code if key in entry.options else key != "compiler"


def _options(arm: BackendConfig, suite: InstalledSuite, request: Request, machine: Machine, threads: int) -> list[str]:
    """Their device and threads are kept where this machine has them."""
    values: dict[str, Any] = {key: value for key, value in arm.options.items() if not _runs_code(key, arm, suite)}
    values |= {"dtype": request.dtype or arm.dtype, "threads": request.threads or min(arm.threads, threads)}
    try:
        machine.check_device(arm.device, [None], must_be_present=True)
        values["device"] = request.device or arm.device
    except UsageError:
        pass
    return [
        f"{arm.label}.{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in values.items()
        if value is not None
    ]


def _case(theirs: PlannedCase, suite: InstalledSuite, request: Request) -> PlannedCase:
    parameters = suite.manifest.parameters
    changed = parse_settings(parameters, split_set_flags(request.settings))
    if any(len(values) > 1 for values in changed.values()):
        raise UsageError("with a results file, --set takes one value for each key, such as a path on this machine.")
    params = {key: parameter.default for key, parameter in parameters.items()} | theirs.params
    paths = {key: params[key] for key, parameter in parameters.items() if parameter.type == "path"}

    def checked(keys: Sequence[str]) -> dict[str, Any]:
        values = {key: params[key] for key in keys if params[key] is not None and key not in changed}
        return {key: parsed[0] for key, parsed in parse_settings(parameters, values).items()}

    params |= checked([key for key in params if key not in paths])
    data = None if changed else suite.hooks.recorded(params, theirs.data)
    if data is None:
        try:
            params |= checked(list(paths)) | {key: values[0] for key, values in changed.items()}
        except UsageError as error:
            raise UsageError(f"{error} Give your own copy with --set KEY=PATH.") from None
        data = suite.hooks.resolve(params)
    return PlannedCase(name=theirs.name, params=params, data=data)
