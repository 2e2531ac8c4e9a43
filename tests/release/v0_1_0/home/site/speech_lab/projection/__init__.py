"""A suite that uses every hook of `Suite` and of `Workload`. Its step projects frames onto fewer dimensions."""

from pathlib import Path

from speechbench import Account, Case, Suite


class ProjectionSuite(Suite):
    def resolve(self, params):
        if params["lengths"] == "short":
            return {"lengths": [12, 8], "_origin": "the suite"}
        return {"lengths": [int(word) for word in Path(params["lengths"]).read_text().split()], "_origin": "a file"}

    def recorded(self, params, data):
        return {"lengths": [int(length) for length in data["lengths"]], "_origin": "stored results"}

    def smaller(self, case):
        return Case("five frames", case.params, {**case.data, "lengths": [5]})

    def account(self, case, record, stages):
        return Account(
            metrics={"timed_stages": len(stages)},
            output_counters={"vectors": record["vectors"]},
            breakdown=[{"name": "all frames", "share": 1.0, "counters": {"vectors": record["vectors"]}, "metrics": {}}],
            notes=[f"The lengths are from {case.data['_origin']}."],
            outputs=[record],
        )


suite = ProjectionSuite(__name__)
