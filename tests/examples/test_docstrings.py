"""Run the examples in the docstrings of every module that has any."""

import doctest
import importlib
import inspect
from pathlib import Path

import pytest

import mmmf

ROOT = Path(mmmf.__file__).parent
MODULES = [
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]
NEED_REAL_DATA = {"mmmf.datasets"}  # their examples would otherwise download it


def docstrings_in(module):
    """doctest overlooks the estimators, which give `mmmf` as their module for pickle's sake."""
    finder, source = doctest.DocTestFinder(), inspect.getsource(module)
    yield from finder.find(module, extraglobs={"mmmf": mmmf})
    for name, value in vars(module).items():
        if f"class {name}(" in source and value.__module__ == "mmmf":
            yield from finder.find(value, module=False, globs={"mmmf": mmmf})


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name, request, tmp_path, monkeypatch):
    if name in NEED_REAL_DATA:
        request.getfixturevalue("real_data")
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in docstrings_in(importlib.import_module(name)):
        runner.run(test)
    assert runner.tries and not runner.failures
