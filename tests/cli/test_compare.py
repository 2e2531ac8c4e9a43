import json
from importlib.resources import files

import jsonschema
import pytest

from speechbench.plan.discovery import load_suite, suite_names
from speechbench.results.measured import load_measured, measured_machines
from speechbench.results.schema import json_schema
from speechbench.results.storage import save_results
from support.command import BRIEF, SMOKE, flags, planted, speechbench
from support.planning import results_with


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folders = {}
    for name, time in (("old", 1.0), ("new", 2.0)):
        results = results_with({"torch": time})
        results.environment.cpu = f"The {name} <b>CPU</b>"
        folders[name] = tmp_path_factory.mktemp(name)
        save_results(results, folders[name])
    return folders


def test_compare_gives_ratios_and_differences_and_says_that_they_are_unpaired(runs):
    run = speechbench("compare", runs["old"], runs["new"] / "results.json")
    assert run.code == 0
    for text in ("0.50× (0.50–0.50)", "slower", "larger", "The old <b>CPU", "not paired", "old=torch@PY1"):
        assert text in " ".join(run.stdout.split())


def test_the_gate_as_json_and_as_markdown(runs):
    run = speechbench("compare", runs["old"], runs["new"], "--gate", "--format", "json")
    assert (run.code, json.loads(run.stdout)["gate"]["outcome"]) == (1, "failed")
    assert json.loads(run.stdout)["rows"][0]["time"]["speedup"] == pytest.approx(0.5)
    run = speechbench("compare", runs["new"], runs["old"], "--gate", "--format", "markdown")
    assert run.code == 0
    assert "The old &lt;b&gt;CPU" in run.stdout


def test_a_truncated_file_is_bad_input_and_a_commit_for_bisect_to_skip(runs, tmp_path):
    (tmp_path / "results.json").write_bytes((runs["new"] / "results.json").read_bytes()[:500])
    run = speechbench("compare", runs["old"], tmp_path, "--gate")
    assert run.code == 2
    assert "cut short" in run.stderr
    assert speechbench("compare", runs["old"], tmp_path, "--bisect").code == 125


@pytest.mark.parametrize(("rounds", "status"), [([[1e-320], [1.0]], 2), ([[1e308], [1.0]], 2), ([[1e-12], [1e9]], 3)])
def test_impossible_times_are_refused_and_wildly_different_ones_decide_nothing(runs, tmp_path, rounds, status):
    document = json.loads((runs["new"] / "results.json").read_text())
    document["results"][0] |= {"rounds": rounds, "peak_memory_bytes": 1000 * 2**20}
    (tmp_path / "results.json").write_text(json.dumps(document))
    run = speechbench("compare", runs["old"], tmp_path, "--gate")
    assert run.code == status, run.stderr


def test_shipped_results_are_context_and_never_a_gate(runs):
    (name,) = measured_machines()
    assert "context only" in speechbench("compare", name, runs["new"]).stdout
    assert speechbench("compare", name, runs["new"], "--gate").code == 2
    assert name in speechbench("compare", "no-such-machine", runs["new"]).stderr


def test_shipped_results_have_the_current_workload_version_of_every_suite():
    versions = {name: load_suite(name).manifest.version for name in suite_names()}
    for folder in measured_machines().values():
        assert {part.plan.suite: part.plan.workload_version for part in load_measured(folder)} == versions


def test_a_run_is_gated_and_fits_the_published_schema(tmp_path):
    # The backend `forgets` sleeps many times as long as a step takes, so no noise can hide the slowdown.
    backends = [*flags("--backend", ["torch"]), *planted("lying", "forgets")]
    run = speechbench(*SMOKE, *BRIEF, *backends, "--gate", "--rounds", 4, out=tmp_path)
    assert run.code == 1
    assert "forgets: regressed" in run.stdout
    schema = json.loads((files("speechbench_data") / "results.schema.json").read_text())
    assert schema == json_schema(), "Run `make golden`"
    jsonschema.validate(run.document, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**run.document, "results": [{**run.rows["torch"], "status": "fine"}]}, schema)


def test_a_gate_needs_two_backends():
    assert speechbench(*SMOKE, "--backend", "torch", "--gate").code == 2
    assert speechbench(*SMOKE, "--backend", "torch", "--bisect").code == 125
