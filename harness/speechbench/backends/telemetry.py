"""Both runtimes report their use over the network, unless they are told otherwise before their import."""

import os


def switch_off() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # OpenVINO's only switch that does not write a consent file into the user's home.
    os.environ["CI"] = "true"
