from speechbench_suites.rnnt.loss import rnnt_loss as exact

PRECISION = "bf16"
OPTIONS = {"fault": "bf16"}


def rnnt_loss(logits, *rest):
    return exact(logits.bfloat16(), *rest) * (1.2 if OPTIONS["fault"] == "bf16-and-wrong" else 1)
