"""An honest RNN-T backend that notes each call in the file $CALL_LOG, and hangs while $CALL_LOG.hang exists."""

import os
import time
from pathlib import Path

from speechbench_suites.rnnt.loss import rnnt_loss as exact

OPTIONS = {"name": "", "sleep": 0.0, "hang_at_vocab": 0}
LOG = Path(os.environ["CALL_LOG"])


def rnnt_loss(logits, *rest):
    start = time.monotonic()
    time.sleep(OPTIONS["sleep"])
    losses = exact(logits, *rest)
    with LOG.open("a") as log:
        print(OPTIONS["name"] or "-", os.getpid(), os.getppid(), logits.shape[-1], start, time.monotonic(), file=log)
    while logits.shape[-1] == OPTIONS["hang_at_vocab"] and LOG.with_suffix(".hang").exists():
        LOG.with_suffix(".hanging").touch()
        time.sleep(0.05)
    return losses
