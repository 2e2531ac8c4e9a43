"""What the reproduction calls in workers."""

import torch

from speechbench import Unsupported
from speechbench.worker.rig import Job, rig_for


def one_step(job: Job, variant: int):
    with rig_for(job) as rig:
        call = rig.call(rig.prepare(0, variant), "one step")
        rig.wait()
        answer = rig.read(call.outputs)
        expected = rig.workload.reference(rig.workload.inputs(0, variant), torch.float64, rig.device.torch_device)
        errors = rig.workload.errors(rig.backend, answer, expected)
        return {
            "workload": job["workload"],
            "case": [job["case"]["name"], job["case"]["params"]["vocab"], len(job["case"]["data"]["batches"])],
            "arm": [job["arm"][key] for key in ("label", "source", "device", "dtype", "threads", "options")],
            "is_timed": call.seconds > 0,
            "is_right": all(error <= rig.workload.tolerance(name) for name, error in errors.items()),
        }


def decline(job: Job):
    raise Unsupported("it has nothing to measure")
