from speechbench.plan.manifest import BackendEntry
from speechbench.results.model import Exhibit, Reproduction
from speechbench.tools.lab import Lab
from speechbench.worker.failure import Failure


def reproduce(lab: Lab):
    own = {"packed": BackendEntry(module="speech_lab.long_forms.rnnt")}
    plan = lab.plan("strict-rnnt", own, preset=lab.preset, backends=["torch", "packed"], seconds=0.005)
    results = lab.run("both joiners", plan)
    measured = {
        "device": lab.device,
        "first": lab.call("the first backend", "speech_lab.scripts:one_step", plan, variant=0),
        "second": lab.call("the second backend", "speech_lab.scripts:one_step", plan, plan.backends[1], variant=1),
    }
    try:
        lab.call("a refusal", "speech_lab.scripts:decline", plan)
    except Failure as failure:
        measured["failure"] = [failure.status, failure.reason]
    (lab.folder / "remark.txt").write_text("A file of the reproduction's own.")
    rows = [[row.backend, row.status] for row in results.results]
    reproduction = Reproduction(
        name="packed-joiner",
        reported="A packed joiner gives the same loss.",
        exhibits=[Exhibit(title="Both joiners", header=["backend", "status"], rows=rows)],
        outcome="reproduced",
        conclusion=["Both joiners were checked."],
        measured=measured,
    )
    return reproduction, [results]
