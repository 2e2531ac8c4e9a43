"""A validation as JUnit XML. A test fails exactly where the validation does."""

from __future__ import annotations

from xml.etree import ElementTree

from ..analysis.conformance import failing_rows
from ..results.model import Results
from .cells import plain


def render(results: Results) -> str:
    root, failing = ElementTree.Element("testsuites", name="speechbench validate"), set(map(id, failing_rows(results)))
    for part in results.by_suite():
        suite = ElementTree.SubElement(root, "testsuite", name=part.plan.suite)
        for row in part.results:
            test = ElementTree.SubElement(
                suite, "testcase", classname=plain(f"{row.suite}.{row.backend}"), name=plain(row.case)
            )
            if id(row) in failing:
                ElementTree.SubElement(test, "failure", type=row.status, message=plain(row.reason))
            elif row.status != "ok":
                ElementTree.SubElement(test, "skipped", message=plain(f"{row.status}: {row.reason}"))
            lines = (plain(f"{check.name}: {check.detail}") for check in row.checks)
            ElementTree.SubElement(test, "system-out").text = "\n".join(lines)
    devices = ElementTree.SubElement(root, "testsuite", name="devices")
    for check in results.device_checks:
        test = ElementTree.SubElement(devices, "testcase", classname="devices", name=plain(check.name))
        if not check.passed:
            ElementTree.SubElement(test, "failure", message=plain(check.detail))
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
