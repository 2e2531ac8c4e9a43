"""Lets a planted fault wait for the timed turns. Counting calls would depend on the machine's speed."""

import traceback


def is_timed():
    return any(frame.f_code.co_name == "_timed_pass" for frame, _ in traceback.walk_stack(None))
