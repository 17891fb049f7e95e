"""The example in docs/authoring.md works as written, outside the package."""

import re
from pathlib import Path

import pytest

from whygrad import hint

PAGE = Path(__file__).resolve().parents[2] / "docs" / "authoring.md"


def test_the_example_passes_its_solution_and_names_its_mistake(tmp_path, monkeypatch, capsys):
    module, answer, test = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    (tmp_path / "week3_checks.py").write_text(module)
    monkeypatch.syspath_prepend(tmp_path)

    exec(answer + test, {})
    assert capsys.readouterr().out.count("✓ tanh_gradient") == 2
    with pytest.raises(AssertionError, match="this is the gradient of the sum"):
        exec(answer.replace(" / x.numel()", "") + test, {})
    hint("tanh_gradient")
    assert capsys.readouterr().out.endswith("Start with one entry.\n")
