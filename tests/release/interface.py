"""List what a release offers to its users' programs: names, entry points, flags, make targets and suites.

To make the list of a new release, run this with an interpreter in which its checkout is installed:

    CHECKOUT/.venv/bin/python tests/release/interface.py CHECKOUT > tests/release/vX_Y_Z/interface.json

test_interface.py describes the present tree with the same functions, and compares the two.
"""

import ast
import importlib
import importlib.metadata
import inspect
import json
import pkgutil
import re
import sys
from pathlib import Path

import typer

import speechbench
import speechbench.contract
from speechbench.cli import app
from speechbench.plan.discovery import load_suite, suite_names

#: The public names that are not found by themselves.
FURTHER_NAMES = [
    # What a reproduction is given, and what it must return.
    "speechbench.tools.lab:Lab",
    "speechbench.tools.lab:titled",
    "speechbench.plan.manifest:BackendEntry",
    "speechbench.plan.model:Arm",
    "speechbench.plan.model:Plan",
    "speechbench.plan.request:Request",
    "speechbench.results.model:Exhibit",
    "speechbench.results.model:Reproduction",
    "speechbench.results.model:Results",
    "speechbench.results.model:Row",
    "speechbench.worker.failure:Failure",
    "speechbench.worker.rig:Job",
    "speechbench.worker.rig:rig_for",
    # What the backends of other packages build on.
    "speechbench_suites.rnnt.step:JoinerStep",
    "speechbench_suites.whisper.search:Hypothesis",
    "speechbench_suites.whisper.step:Hypothesis",
    "speechbench_suites.whisper.step:OwnModel",
    "speechbench_suites.whisper.step:Transcriber",
]


def find(reference):
    """The object that `MODULE:NAME` stands for."""
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


def public(names):
    return sorted({name for name in names if not name.startswith("_")})


def defined_names(statements):
    """The names that a module's statements define. What they import does not count."""
    for statement in statements:
        if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
            yield statement.name
        elif isinstance(statement, ast.Assign):
            yield from (target.id for target in statement.targets if isinstance(target, ast.Name))
        elif isinstance(statement, ast.AnnAssign):
            yield statement.target.id
        elif isinstance(statement, ast.If):
            yield from defined_names(statement.orelse)


def imported_names(source):
    """`MODULE:NAME` for each name that this code imports from speechbench or its suites."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and not node.level and node.module.startswith("speechbench"):
            yield from (f"{node.module}:{alias.name}" for alias in node.names)


def public_references(checkout):
    references = {f"speechbench:{name}" for name in speechbench.__all__} | set(FURTHER_NAMES)
    for found in pkgutil.iter_modules(speechbench.contract.__path__, "speechbench.contract."):
        statements = ast.parse(inspect.getsource(importlib.import_module(found.name))).body
        references |= {f"{found.name}:{name}" for name in public(defined_names(statements))}
    for page in [checkout / "README.md", *checkout.glob("docs/*.md")]:
        for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
            references.update(imported_names(example))
    return sorted(references)


def members(cls):
    """The public methods, fields and attributes of a class, without those that it has from other libraries."""
    names = set()
    for base in cls.__mro__:
        if base.__module__.startswith("speechbench"):
            names |= vars(base).keys() | inspect.get_annotations(base).keys() | set(assigned_attributes(base))
    return public(names - {"model_config", "model_post_init"})


def assigned_attributes(cls):
    for node in ast.walk(ast.parse(inspect.getsource(cls))):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr


def parameters(function):
    """[name, kind] for each parameter, and then its default if it has one."""
    described = []
    for parameter in inspect.signature(function).parameters.values():
        entry = [parameter.name, parameter.kind.name.lower()]
        if parameter.default is not parameter.empty:
            entry.append(default_as_text(parameter.default))
        described.append(entry)
    return described


def default_as_text(value):
    """Only plain values are compared. The text of any other may hold an address, or depend on a library's version."""
    if value is None or isinstance(value, (bool, int, float, str)):
        return repr(value)
    return "..."


def describe(thing):
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        return {"parameters": parameters(thing)}
    if not (inspect.isclass(thing) and thing.__module__.startswith("speechbench")):
        return {}
    description = {"members": members(thing), "abstract": sorted(getattr(thing, "__abstractmethods__", ()))}
    if not issubclass(thing, BaseException) or inspect.isfunction(thing.__init__):
        description["parameters"] = parameters(thing)
    return description


def describe_names(references):
    """Each of these names, and each method of those that are classes as `MODULE:CLASS.METHOD`."""
    names = {}
    for reference in references:
        thing = find(reference)
        names[reference] = describe(thing)
        for member in names[reference].get("members", ()):
            if method := describe(getattr(thing, member, None)):
                names[f"{reference}.{member}"] = method
    return names


def describe_packaging():
    distribution = importlib.metadata.distribution("speechbench")
    groups = {"extras": sorted(distribution.metadata.get_all("Provides-Extra"))}
    for group in sorted(distribution.entry_points.groups):
        groups[group] = sorted(distribution.entry_points.select(group=group).names)
    return groups


def describe_verbs():
    """Each verb's arguments in order, and its flags. The verb "" is the command itself."""
    of_suites = typer.Typer()
    for point in importlib.metadata.distribution("speechbench").entry_points.select(group="speechbench.commands"):
        of_suites.command(point.name)(point.load())
    main = typer.main.get_group(app)
    verbs = {}
    for verb, command in sorted({"": main, **main.commands, **typer.main.get_group(of_suites).commands}.items()):
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each.param_type_name == "option"]
        verbs[verb] = {
            "arguments": [what_it_takes(each) for each in arguments],
            "flags": {flag: what_it_takes(each) for each in options for flag in [*each.opts, *each.secondary_opts]},
            "required": sum(1 for each in command.params if each.required),
        }
    return verbs


def what_it_takes(parameter):
    if getattr(parameter, "is_flag", False):
        return "nothing"
    if parameter.multiple or parameter.nargs == -1:
        return "several values"
    return "one value"


def describe_make(checkout):
    makefile = (checkout / "Makefile").read_text()
    return {
        "targets": sorted(re.findall(r"^([a-z][a-z-]*):(?!=)", makefile, re.MULTILINE)),
        "variables": sorted(set(re.findall(r"\$\(([A-Z]+)\)", makefile))),
    }


def describe_suite(name):
    suite = load_suite(name)
    described = {"version": suite.manifest.version, "default backends": suite.defaults}
    for key, preset in suite.manifest.presets.items():
        described[f"preset {key}"] = {"set": preset.set, "cases": preset.cases}
    for key, parameter in suite.manifest.parameters.items():
        described[f"parameter {key}"] = describe_setting(parameter)
    for backend, entry in suite.backends.items():
        described[f"backend {backend}"] = {"open_options": entry.open_options}
        for key, option in entry.options.items():
            described[f"option {backend}.{key}"] = describe_setting(option)
    return described


def describe_setting(setting):
    return {key: getattr(setting, key) for key in ("type", "default", "min", "max", "choices", "required")}


def describe_release(checkout):
    return {
        "names": describe_names(public_references(checkout)),
        "packaging": describe_packaging(),
        "verbs": describe_verbs(),
        "make": describe_make(checkout),
        **{f"suite {name}": describe_suite(name) for name in suite_names()},
    }


def as_json(sections):
    """One entry on each line, so that the file can be searched and compared."""
    texts = []
    for section, entries in sections.items():
        lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        texts.append(f" {json.dumps(section)}: {{\n{lines}\n }}")
    return "{\n" + ",\n".join(texts) + "\n}"


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    if not Path(speechbench.__file__).resolve().is_relative_to(checkout):
        sys.exit(f"This interpreter imports another speechbench than the one in {checkout}.")
    print(as_json(describe_release(checkout)))
