"""Each program in programs/ is one test. To add a case, add a function to its cause's file."""

import pytest
import torch

from tests.support.programs import all_programs
from whygrad import diagnose
from whygrad.diagnosis.engine import RULES

PROGRAMS = all_programs()
HEALTHY = [program for program in PROGRAMS if program.cause == "healthy"]
FAULTY = [program for program in PROGRAMS if program.cause != "healthy"]


def findings_of(program):
    torch.manual_seed(0)
    report = diagnose(program.function, **program.inputs)
    assert "Could not look for" not in repr(report)
    return report.findings


@pytest.mark.parametrize("program", FAULTY, ids=str)
def test_the_first_finding_is_the_cause_on_its_line(program):
    first, *others = findings_of(program)
    assert first.cause == program.cause and first.filename == program.function.__code__.co_filename
    assert program.culprit in (None, first.lineno)
    assert first.evidence and first.repair
    assert all(other.level == "note" for other in others)


def test_healthy_programs_get_no_problem_and_at_most_a_quarter_get_a_note():
    levels = {str(program): {finding.level for finding in findings_of(program)} for program in HEALTHY}
    assert [name for name, found in levels.items() if "problem" in found] == []
    assert sum(map(bool, levels.values())) <= len(HEALTHY) / 4


def test_every_cause_has_programs():
    assert {program.cause for program in FAULTY} == set(RULES)
