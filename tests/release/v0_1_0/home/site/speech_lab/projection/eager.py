OPTIONS = {"negates": False, "fault": "none"}
_STAGED_FRAMES = 3
_SECOND_BATCH_FRAMES = 8


def project(frames, weight):
    """Each fault spoils only the call that one of the workload's checks makes."""
    projected = frames @ weight
    is_spoilt = {
        "none": False,
        "stage": frames.shape[1] == _STAGED_FRAMES,
        "silence": not frames.any(),
        "second-batch": frames.shape[1] == _SECOND_BATCH_FRAMES,
    }
    if is_spoilt[OPTIONS["fault"]]:
        return projected + 1
    return -projected if OPTIONS["negates"] else projected
