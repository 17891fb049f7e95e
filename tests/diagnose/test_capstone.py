"""`diagnose` agrees with the capstone's own solutions."""

import nbformat
import pytest

from tests.support.programs import FOLDER
from whygrad import diagnose, examples

NOTEBOOK = nbformat.read(FOLDER.parents[2] / "solutions" / "10_capstone" / "capstone_exercises.ipynb", 4)
CELLS = {cell.id: cell.source for cell in NOTEBOOK.cells}
NAMES = [name.removesuffix("-given") for name in CELLS if name.endswith("-given")]


@pytest.mark.parametrize(("number", "name"), list(enumerate(NAMES, 1)))
def test_it_names_the_causes_of_each_program_and_none_in_its_repair(number, name):
    scope = {}
    for cell in ("setup", f"{name}-given", f"{name}-answer"):
        exec(CELLS[cell], scope)
    _, causes = scope[name](**examples(name)[0])
    assert {one.cause for one in diagnose(scope[f"program_{number}"], **examples(name)[0]).findings} == causes
    assert diagnose(scope[name], **examples(name)[0]).findings == ()
