from speechbench_suites.rnnt.loss import rnnt_loss as exact

OPTIONS = {"scale": 2.0}


def rnnt_loss(*arguments):
    return exact(*arguments) * OPTIONS["scale"]
