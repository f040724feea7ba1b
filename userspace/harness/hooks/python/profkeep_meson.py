"""Gives each test of `meson test` its own name, in the variable PROFKEEP_TEST.

Meson tells a test nothing about itself, and `--wrapper` sees only a command, which two tests can
share. So this wraps the method in which Meson makes each test's environment. That method is not a
public interface: where it is missing or different, the tests run as ever, without names.
"""
from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MODULE = "mesonbuild.mtest"


def name_of(harness: Any, test: Any) -> str:
    """What `meson test` takes to run this test. It reads a colon as the end of a project's name."""
    if ":" in test.name or test.project_name != harness.build_data.project_name:
        return f"{test.project_name}:{test.name}"
    return str(test.name)


def name_tests(module: Any) -> None:
    make_runner = module.TestHarness.get_test_runner

    def make_named_runner(harness: Any, test: Any, *rest: Any, **options: Any) -> Any:
        runner = make_runner(harness, test, *rest, **options)
        try:
            runner.runobj.env["PROFKEEP_TEST"] = name_of(harness, test)
        except AttributeError:
            pass
        return runner

    module.TestHarness.get_test_runner = make_named_runner


class Finder:
    """Finds Meson's module as Python would, and has name_tests() follow its loading."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != MODULE:
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        loader: Any = spec and spec.loader
        if not hasattr(loader, "exec_module"):
            return spec
        load = loader.exec_module

        def load_and_name_tests(module: ModuleType) -> None:
            load(module)
            harness = getattr(module, "TestHarness", None)
            if module.__name__ == MODULE and hasattr(harness, "get_test_runner"):
                name_tests(module)

        loader.exec_module = load_and_name_tests
        return spec


def watch_imports() -> None:
    # A Meson that is itself part of a test keeps that test's name.
    if not os.environ.get("PROFKEEP_TEST"):
        sys.meta_path.insert(0, Finder())
