"""Run the examples in the docstrings of every module that has any."""

import doctest
import importlib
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


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name, request, tmp_path, monkeypatch):
    if name in NEED_REAL_DATA:
        request.getfixturevalue("real_data")
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(
        importlib.import_module(name),
        extraglobs={"mmmf": mmmf},
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
    )
    assert attempted and not failed
