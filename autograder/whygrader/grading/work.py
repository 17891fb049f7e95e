"""One submission on its way: the job for a worker, and what is made of the outcome."""

from dataclasses import dataclass

from whygrader.assignment import Assignment
from whygrader.execution.job import Job, Outcome, Settings
from whygrader.grading.attempts import Attempt
from whygrader.grading.scoring import Attachments, Scored, score
from whygrader.grading.steps import solved, steps_of
from whygrader.records import Findings
from whygrader.repair.mend import Mended, mend


@dataclass(frozen=True)
class Work:
    notebooks: dict[str, Mended]
    attachments: dict[str, Attachments]
    job: Job

    def scored(self, outcome: Outcome) -> dict[str, Scored]:
        return {
            name: score(mended, outcome.notebooks[name], self.attachments.get(name, {}), self.job.settings)
            for name, mended in self.notebooks.items()
        }

    def findings(self, scored: dict[str, Scored]) -> Findings:
        findings = sum((one.findings for one in scored.values()), Findings())
        cells = [placed for mended in self.notebooks.values() for placed in mended.cells]
        answers = [placed for placed in cells if placed.slot and placed.slot.is_answer]
        if answers and not any(points for one in scored.values() for points in one.scores.values()):
            if not any(placed.cell.number for placed in answers):
                findings.problems.append("None of the answer cells was found. Look at the notebook in Formgrader.")
            elif len(answers) == sum(len(one.unanswered) for one in scored.values()):
                findings.remarks.append("No answer differs from the handout.")
        return findings


def _work(
    notebooks: dict[str, Mended], attachments: dict[str, Attachments], files: dict[str, bytes], settings: Settings
) -> Work:
    return Work(notebooks, attachments, Job({name: steps_of(one) for name, one in notebooks.items()}, files, settings))


def students_work(attempt: Attempt, assignment: Assignment, settings: Settings) -> Work:
    templates = [template for template in assignment.templates if template.name in attempt.notebooks]
    notebooks = {template.name: mend(template, attempt.notebooks[template.name].cells) for template in templates}
    own = {name: content for name, content in attempt.files.items() if not name.endswith(".ipynb")}
    files = own | assignment.files | {name: own[name] for name in assignment.students_files & own.keys()}
    return _work(notebooks, {name: one.attachments for name, one in attempt.notebooks.items()}, files, settings)


def instructors_work(assignment: Assignment, settings: Settings) -> Work:
    return _work({template.name: solved(template) for template in assignment.templates}, {}, assignment.files, settings)
