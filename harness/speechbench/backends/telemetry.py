"""ONNX Runtime and OpenVINO send telemetry, unless it is switched off before they are imported."""

import os


def switch_off() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # This is OpenVINO's only switch that does not write a consent file into the user's home folder.
    os.environ["CI"] = "true"
