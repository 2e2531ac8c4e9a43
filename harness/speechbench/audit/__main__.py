"""`python -m speechbench.audit FINDINGS SCRIPT [ARGS]` runs the script as `python SCRIPT [ARGS]` would."""

from __future__ import annotations

import ast
import atexit
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

from .activity import Activity
from .clocks import DateCalls, replace_clocks
from .findings import Findings
from .spans import Spans


class _AfterImport:
    """An import hook that calls a function once the script has imported a module.

    The audit cannot import torch or JAX itself, because the script may first set variables that they read on import.
    """

    def __init__(self, hooks: dict[str, Callable[[ModuleType], None]]) -> None:
        self._hooks, self._searching = hooks, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._hooks or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_then_watch(module: ModuleType) -> None:
            load(module)
            if name in self._hooks:
                self._hooks.pop(name)(module)

        spec.loader.exec_module = load_then_watch
        return spec  # type: ignore[no-any-return]


def main() -> None:
    _, findings_file, *sys.argv = sys.argv
    script, process = Path(sys.argv[0]).absolute(), os.getpid()
    findings, activity = Findings(Path(findings_file)), Activity()
    spans, has_failed = Spans(activity, findings), False

    @atexit.register
    def conclude() -> None:
        if os.getpid() == process:  # The script's forked children inherit this handler.
            spans.report()
            if not has_failed:  # A script that failed may not have reached the call of its compiled code.
                activity.report(findings)

    sys.meta_path.insert(0, _AfterImport({"torch": activity.watch_torch, "jax": activity.watch_jax}))
    replace_clocks(spans)
    sys.path[0] = str(script.resolve().parent)
    module = ModuleType("__main__")
    module.__file__ = str(script)
    # The script becomes __main__. This module stays registered under another name, so that it is not collected.
    sys.modules["speechbench.audit.running"], sys.modules["__main__"] = sys.modules["__main__"], module
    try:
        tree = DateCalls().visit(ast.parse(script.read_bytes(), str(script)))
        exec(compile(tree, str(script), "exec", dont_inherit=True), vars(module))
    except SystemExit as error:
        has_failed = bool(error.code)
        raise
    except Exception as error:
        has_failed, trace = True, error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != str(script):
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)


if __name__ == "__main__":
    main()
