"""All that an earlier release offered is still there, and accepts the same calls.

Each release has a folder beside this file, with the list that interface.py made of it. Never edit such a list.
"""

import json
from pathlib import Path

import pytest

from release import interface

FOLDER = Path(__file__).parent
POSITIONAL = ("positional_only", "positional_or_keyword")
BY_KEYWORD = ("positional_or_keyword", "keyword_only")
VARIABLE = ("var_positional", "var_keyword")


@pytest.fixture(params=sorted(FOLDER.glob("*/interface.json")), ids=lambda file: file.parent.name)
def released(request):
    return json.loads(request.param.read_text())


def broken_calls(released, present):
    """How a call that the released parameters accepted could now fail, or mean something else."""
    by_name = {parameter[0]: parameter for parameter in present}
    matched = set()
    for position, (name, kind, *default) in enumerate(released):
        if kind in VARIABLE:
            if kind not in [parameter[1] for parameter in present]:
                yield f"it no longer takes any number of {name}"
            continue
        now = by_name.get(name)
        if kind == "positional_only" and position < len(present):
            now = present[position]
        if now is None:
            yield f"the parameter {name} is gone"
            continue
        matched.add(now[0])
        if kind in POSITIONAL and (now[1] not in POSITIONAL or present.index(now) != position):
            yield f"{name} is no longer argument {position + 1}"
        if kind in BY_KEYWORD and now[1] not in BY_KEYWORD:
            yield f"{name} can no longer be given by keyword"
        if default and default != now[2:]:
            yield f"the default of {name} is no longer {default[0]}"
    for name, kind, *default in present:
        if name not in matched and kind not in VARIABLE and not default:
            yield f"the new parameter {name} has no default"


def broken_uses(reference, released):
    module, _, path = reference.partition(":")
    name, _, method = path.partition(".")
    try:
        thing = interface.find(f"{module}:{name}")
        if method:
            thing = getattr(thing, method)
    except (ImportError, AttributeError) as error:
        yield f"it is gone ({error})"
        return
    present = interface.describe(thing)
    for member in released.get("members", ()):
        if member not in present.get("members", ()):
            yield f"it has lost {member}"
    for member in present.get("abstract", ()):
        if member not in released.get("abstract", ()):
            yield f"a subclass must now define {member}"
    if "parameters" in released:
        yield from broken_calls(released["parameters"], interface.parameters(thing))


def refused_values(released, present):
    """How a parameter or an option takes less than it did, or has another default."""
    for key in ("type", "default"):
        if present[key] != released[key]:
            yield f"its {key} is no longer {released[key]}"
    if present["required"] and not released["required"]:
        yield "it is now required"
    if present["min"] is not None and (released["min"] is None or present["min"] > released["min"]):
        yield "its minimum has risen"
    if present["max"] is not None and (released["max"] is None or present["max"] < released["max"]):
        yield "its maximum has fallen"
    if present["choices"] and not released["choices"] and present["type"] != "path":
        yield "it now takes only certain values"
    for choice in released["choices"]:
        if choice not in present["choices"]:
            yield f"it has lost the choice {choice}"


def assert_none(problems):
    assert not problems, "\n".join(problems)


def test_every_name_takes_the_same_calls(released):
    names = released["names"]
    assert_none([f"{name}: {problem}" for name in names for problem in broken_uses(name, names[name])])


def test_every_entry_point_and_extra_remains(released):
    present = interface.describe_packaging()
    for group, names in released["packaging"].items():
        assert set(names) <= set(present[group]), group


def test_every_verb_takes_the_same_flags(released):
    present = interface.describe_verbs()
    for verb, before in released["verbs"].items():
        now = present[verb]
        assert now["arguments"][: len(before["arguments"])] == before["arguments"], verb
        assert {flag: now["flags"].get(flag) for flag in before["flags"]} == before["flags"], verb
        assert now["required"] <= before["required"], verb


def test_every_make_target_and_variable_remains(released):
    present = interface.describe_make(FOLDER.parent.parent)
    for kind, names in released["make"].items():
        assert set(names) <= set(present[kind]), kind


def test_every_suite_keeps_its_presets_parameters_backends_and_options(released):
    problems = []
    for suite in released["packaging"]["speechbench.suites"]:
        present = interface.describe_suite(suite)
        for key, before in released[f"suite {suite}"].items():
            if key not in present:
                problems.append(f"{suite}, {key}: it is gone")
            elif key.startswith(("parameter ", "option ")):
                problems += [f"{suite}, {key}: {problem}" for problem in refused_values(before, present[key])]
            elif key == "default backends":
                # The first is the baseline.
                if before[0] != present[key][0] or not set(before) <= set(present[key]):
                    problems.append(f"{suite}, {key}: {present[key]} in place of {before}")
            elif present[key] != before:
                problems.append(f"{suite}, {key}: {present[key]} in place of {before}")
    assert_none(problems)


@pytest.mark.parametrize(
    ("present", "is_compatible"),
    [
        (lambda a, b=1, *, c=None: 0, True),
        (lambda a=0, b=1, c=None, d=2, **more: 0, True),
        (lambda renamed, b=1, *, c=None: 0, False),
        (lambda a, d=2, b=1, *, c=None: 0, False),
        (lambda a, /, b=1, *, c=None: 0, False),
        (lambda a, *, b=1, c=None: 0, False),
        (lambda a, b=2, *, c=None: 0, False),
        (lambda a, b, *, c=None: 0, False),
        (lambda a, b=1: 0, False),
        (lambda a, b=1, *, c=None, d: 0, False),
    ],
)
def test_a_changed_signature_is_noticed(present, is_compatible):
    released = interface.parameters(lambda a, b=1, *, c=None: 0)
    assert (not list(broken_calls(released, interface.parameters(present)))) == is_compatible
