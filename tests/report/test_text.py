import csv
import io

import pytest

from speechbench.analysis.summary import summarised
from speechbench.report import FORMATS, render
from speechbench.report.overview import render_overview
from speechbench.results.model import Exhibit, Reproduction
from support.planning import results_with

HOSTILE = "=1+1 <script>x</script> | [a](b) $x^$ \x1b[31m\nnext"


@pytest.fixture
def results():
    results = results_with({"base": 2.0, "fast": 0.5, "broken": 0.001}, preset="batch-30")
    results.results[1].approximation = "it prunes"
    results.results[2].status, results.results[2].reason = "wrong", "Its loss is off."
    return summarised(results)


@pytest.mark.parametrize("name", ["table", "markdown", "html"])
def test_a_report_has_figures_reasons_marks_and_context(results, name):
    text = render(results, name)
    for part in ("4.00× (", "faster", "500 MiB", "Its loss is off.", "fast (approximate)", "Tesla V100", "March 2022"):
        assert part in text
    assert "1.00 ms" not in text


def test_the_csv_gives_no_figures_for_a_row_that_is_not_ok(results):
    lines = list(csv.DictReader(io.StringIO(render(results, "csv"))))
    assert [line["peak_memory_bytes"] for line in lines] == [str(2000 * 2**20), str(500 * 2**20), ""]
    assert [line["verdict"] for line in lines] == ["", "faster", ""]


@pytest.mark.parametrize("name", FORMATS)
def test_a_run_without_any_ok_row_still_has_a_report(results, name):
    for row in results.results:
        row.status, row.reason = "oom", "It was too large."
    results = summarised(results)
    assert render(results, name).count("It was too large.") == 3


def test_labels_and_reasons_stay_text(results):
    results.results[1].backend = results.results[2].reason = HOSTILE
    assert "<script>" not in render(results, "html")
    assert "\x1b" not in render(results, "table")
    markdown = render(results, "markdown")
    assert "<script>" not in markdown
    assert r"\| \[a\](b)" in markdown
    assert list(csv.DictReader(io.StringIO(render(results, "csv"))))[1]["backend"].startswith("'=1+1")


def test_a_reproductions_text_parameters_and_many_runs_stay_text(results):
    exhibit = Exhibit(title=HOSTILE, header=[HOSTILE], rows=[[HOSTILE, "one too many"], []], caption=HOSTILE)
    results.reproduction = Reproduction(name=HOSTILE, reported=HOSTILE, exhibits=[exhibit], conclusion=[HOSTILE])
    results.results[0].params["shapes"] = results.results[0].case = results.environment.cpu = HOSTILE
    for show in (render, lambda results, name: render_overview({HOSTILE: results, "other": results}, name)):
        for name in ("html", "markdown", "issue"):
            assert "<script>" not in show(results, name)
        assert "\x1b" not in show(results, "table")
        assert not [cell for line in csv.reader(io.StringIO(show(results, "csv"))) for cell in line if cell[:1] == "="]
