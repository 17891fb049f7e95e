import re

from playwright.sync_api import expect

from tests.grader.classroom import FULL, PLAIN, read_csv, write_files
from tests.support.chromium import open_chromium
from tests.support.lab import Lab
from tests.support.lab_server import serve

LONG = 120_000
ANSWER = "The chain rule. <script>document.title = 'ran'</script> ![](attachment:gone.png)"
SHEET = b"Identifier,Full name,Grade,Maximum Grade,Last modified (grade)\nParticipant 5512,Zoe Example,,100.00,-\n"


def test_a_mark_given_in_formgrader_reaches_the_lms_sheet(room, warm):
    damaged = room.handin().write(why=ANSWER).strip()
    room.run("grade", write_files(room.inbox, {"Zoë Example_5512_assignsubmission_file/my work.ipynb": damaged}))
    with open_chromium() as browser, serve(room.root) as server, Lab(server, browser).window() as page:
        page.get_by_role("menuitem", name="Nbgrader").click()
        page.get_by_role("menuitem", name="Formgrader").click()
        formgrader = page.frame_locator("iframe:visible")
        expect(formgrader.get_by_role("link", name=PLAIN)).to_be_visible(timeout=LONG)
        formgrader.get_by_role("link", name="Manual Grading").click()
        formgrader.get_by_text("Assignment ID").wait_for()
        for link in (PLAIN, "hw", "Submission #1"):
            formgrader.get_by_role("link", name=link, exact=True).click()
        score = formgrader.locator("input[id=why]")
        expect(score).to_have_class(re.compile("needs_manual_grade"), timeout=LONG)
        expect(formgrader.get_by_text("document.title")).to_be_visible()
        with page.expect_response(lambda response: response.request.method == "PUT"):
            score.fill("2")
            score.blur()
    said = room.run("export", write_files(room.inbox, {"sheet.csv": SHEET}) / "sheet.csv")
    assert "not yet marked" not in said
    assert read_csv(room.root / "grades" / f"{PLAIN}-moodle.csv")[1][2] == f"{10 * (FULL + 2)}.00"
