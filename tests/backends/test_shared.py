"""The backends that fit any suite."""

import subprocess
import sys

import pytest

from speechbench import UsageError
from speechbench.analysis.summary import summarised
from speechbench.results.model import Compilation
from support.command import SMOKE, flags, speechbench
from support.planning import plan_for, results_with

VENDOR = """
import torch._dynamo

@torch._dynamo.register_backend
def vendor(graph, inputs, options=None):
    print("compiling with", options)
    return graph.forward
"""


def test_a_vendors_compiler_gets_its_options_and_the_rnnt_joiner(tmp_path):
    (tmp_path / "vendor_compiler.py").write_text(VENDOR)
    options = [f"compile:vendor.{each}" for each in ("import=vendor_compiler", "options.tile=64", "options.fast=True")]
    backends = flags("--backend", ["compile:vendor", "compile:absent", "openvino"])
    arguments = [*SMOKE, "--rounds", 1, "--set", "batches=2", *backends, *flags("--option", options)]
    run = speechbench(*arguments, out=tmp_path / "out", env={"PYTHONPATH": str(tmp_path)})
    assert [row["status"] for row in run.rows.values()] == ["ok", "unavailable", "unsupported"], run.stdout
    assert "compiling with {'tile': 64, 'fast': True}" in run.log("compile:vendor")
    assert "no backend absent" in run.rows["compile:absent"]["reason"]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"backends": ["compile:inductr"]}, "Did you mean 'compile:inductor'?"),
        ({"backends": ["compiel:inductor"]}, "Did you mean 'compile:inductor'?"),
        ({"backends": ["compile"]}, "compile:inductor"),
        ({"backends": ["c=compile:inductor"], "options": ["c.mod=x"]}, "Did you mean 'mode'?"),
    ],
)
def test_a_misspelt_compiler_is_bad_usage(request_, message):
    with pytest.raises(UsageError, match=message):
        plan_for(**request_)


def test_a_preset_file_cannot_import_a_compiler(tmp_path):
    (tmp_path / "mine.yaml").write_text("suite: rnnt\nbackends: [c=compile:inductor]\noptions: {c: {import: this}}")
    with pytest.raises(UsageError, match="command line"):
        plan_for(str(tmp_path / "mine.yaml"))


def test_compilers_are_never_defaults_and_runtimes_are_where_a_suite_says_so():
    labels = {suite: {arm.label for arm in plan_for(suite).backends} for suite in ("rnnt", "bandsplit")}
    assert labels["bandsplit"] == {"torch", "torch-math", "onnxruntime", "openvino"}
    assert not {"compile", "onnxruntime", "openvino"} & labels["rnnt"]


def test_compiling_pays_off_only_where_it_is_faster():
    results = results_with({"base": 2.0, "fast": 1.0, "same": 2.0})
    for row, first_call_s in zip(results.results, (2.0, 100.0, 100.0)):
        row.load_s, row.first_call_s, row.compilation = 1.0, first_call_s, Compilation()
    results = summarised(results)
    _, fast, same = (row.compilation for row in results.results)
    assert (fast.cold_s, fast.break_even_steps) == (pytest.approx(100, abs=0.01), pytest.approx(99, abs=1))
    assert same.break_even_steps is None


def test_the_runtimes_are_imported_with_their_telemetry_off(tmp_path):
    code = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request", "os.fork"):
        os._exit(9)

sys.addaudithook(refuse)
from speechbench.worker.loading import import_backend
import_backend("speechbench.backends.openvino")
from openvino.tools.ovc import telemetry
assert telemetry.consent is False
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", code], check=True, env={"HOME": str(tmp_path)}, timeout=300)
    assert not list(tmp_path.rglob("*telemetry*"))
