"""Calls the command's `main` in the test's process, as if that process were new, and undoes what it changes."""

import contextlib
import importlib
import os
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from unittest import mock

import pytest

from speechbench import cli

_HANDLED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def call_main(words, env, cwd, stdin):
    """Returns the exit status, the standard output and the standard error."""
    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        # This also undoes whatever the command itself writes into the environment.
        stack.enter_context(mock.patch.dict(os.environ, {name: str(value) for name, value in env.items()}))
        if cwd is not None:
            patch.chdir(cwd)
        if "PYTHONPATH" in env:
            stack.enter_context(_importing_from(str(env["PYTHONPATH"]).split(os.pathsep)))
        # `main` adds the plug-ins' verbs to this list.
        patch.setattr(cli.app, "registered_commands", list(cli.app.registered_commands))
        for number in _HANDLED_SIGNALS:
            stack.callback(signal.signal, number, signal.getsignal(number))
        stack.enter_context(_printing_warnings())
        _clear_caches()
        stack.callback(_clear_caches)
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
        files[0].write(stdin.encode())
        files[0].seek(0)
        with _redirected("stdin", 0, files[0]), _redirected("stdout", 1, files[1]), _redirected("stderr", 2, files[2]):
            status = _exit_status(words)
        return status, _read(files[1]), _read(files[2])


def _exit_status(words):
    try:
        cli.main(words)
    except SystemExit as ending:
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
            return 1
        return int(ending.code or 0)
    except Exception:
        traceback.print_exc()
        return 1
    return 0


@contextlib.contextmanager
def _redirected(name, descriptor, file):
    """The descriptor is redirected too, so that the processes which the command starts use the same file."""
    saved_descriptor, saved_stream = os.dup(descriptor), getattr(sys, name)
    os.dup2(file.fileno(), descriptor)
    mode = "r" if name == "stdin" else "w"
    # It is left open, because a library that is imported meanwhile may keep it for its log.
    stream = open(descriptor, mode, buffering=1, encoding="utf-8", closefd=False)  # noqa: SIM115
    setattr(sys, name, stream)
    try:
        yield
    finally:
        stream.flush()
        setattr(sys, name, saved_stream)
        os.dup2(saved_descriptor, descriptor)
        os.close(saved_descriptor)


def _read(file):
    file.seek(0)
    return file.read().decode().replace("\r\n", "\n")


@contextlib.contextmanager
def _printing_warnings():
    """Print warnings as Python does. pytest would collect them, and a test of what the user sees would miss them."""

    def show(message, category, filename, lineno, file=None, line=None):
        sys.stderr.write(warnings.formatwarning(message, category, filename, lineno, line))

    with warnings.catch_warnings():
        for hidden_by_default in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", hidden_by_default)
        warnings.showwarning = show
        yield


@contextlib.contextmanager
def _importing_from(folders):
    """Modules from these folders are forgotten afterwards, so that the next call reads them anew or lacks them."""
    saved_path, imported_before = list(sys.path), set(sys.modules)
    sys.path[:0] = folders
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = saved_path
        for name in set(sys.modules) - imported_before:
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            if any(file.is_relative_to(folder) for folder in folders):
                del sys.modules[name]


def _clear_caches():
    """What one command remembers, such as a table that it has read, must not reach the next."""
    for name, module in list(sys.modules.items()):
        if name.startswith("speechbench"):
            for value in list(vars(module).values()):
                if hasattr(type(value), "cache_clear"):
                    value.cache_clear()
