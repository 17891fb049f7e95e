import pytest

from whygrad import hint, solution


def test_hints_come_one_at_a_time_and_then_all_together(capsys):
    shown = []
    for _ in range(4):
        hint("batch_gradient")
        shown.append([line[:11] for line in capsys.readouterr().out.splitlines()])
    assert shown == [["Hint 1 of 3"], ["Hint 2 of 3"], ["Hint 3 of 3"], ["Hint 1 of 3", "Hint 2 of 3", "Hint 3 of 3"]]


def test_a_solution_turns_its_opening_comments_into_prose(capsys):
    solution("batch_gradient")
    prose, code = capsys.readouterr().out.split("```python")
    assert "\nThe mean divides" in prose and "#" not in code and "logits.softmax(1)" in code


def test_a_release_can_withhold_solutions(learner, capsys):
    (learner / "whygrad.toml").write_text("solutions = false\n", "utf-8-sig")
    solution("batch_gradient")
    shown = capsys.readouterr().out
    assert "turned solutions off" in shown and "softmax" not in shown


@pytest.mark.parametrize("text", ['solutions = "false"', "solutions: no"])
def test_a_setting_that_cannot_be_read_gives_no_solution_away(learner, text):
    (learner / "whygrad.toml").write_text(text)
    with pytest.raises(ValueError, match="whygrad.toml"):
        solution("batch_gradient")
