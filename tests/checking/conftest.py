import pytest

from whygrad import _tutor
from whygrad.checking import RESULT_TYPE


@pytest.fixture(autouse=True)
def learner(tmp_path, monkeypatch):
    """A learner's folder, with the working folder where an exercise notebook's would be."""
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "exercises" / "01_leaves").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "exercises" / "01_leaves")
    monkeypatch.delenv("NBGRADER_EXECUTION", raising=False)
    monkeypatch.setattr(_tutor, "_hints_given", _tutor.Counter())
    monkeypatch.setattr(_tutor, "_outside", {})
    return tmp_path


@pytest.fixture
def checked(monkeypatch):
    """Runs `check`, and returns what it showed."""

    def run(*arguments, **named):
        bundles = []
        with monkeypatch.context() as patch:
            patch.setattr(_tutor, "emit", bundles.append)
            try:
                assert _tutor.check(*arguments, **named) is None
                error = None
            except _tutor.NotPassed as raised:
                error = raised
        (bundle,) = bundles
        assert (error is None) == (bundle[RESULT_TYPE]["outcome"] == "passed")
        return bundle[RESULT_TYPE] | {"text": bundle["text/plain"], "html": bundle["text/html"], "error": error}

    return run
