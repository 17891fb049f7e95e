import nbformat
from playwright.sync_api import expect

LONG = 60_000
CELLS = [
    "import torch\nfrom whygrad import diagnose\nmodel = torch.nn.Linear(3, 1)\nmodel.bias.requires_grad_(False)\n"
    "x, y = torch.randn(8, 3), torch.randn(8)",
    "%%diagnose\nloss = (model(x) - y).square().mean()  # <img src=x> costs $1 or $2\nloss.backward()",
    "diagnose(lambda w: w.square().sum(), w=torch.ones(2, requires_grad=True))",
]


def test_the_magic_reports_the_line_as_text_and_its_link_opens_the_lesson_at_the_cause(lab, course):
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
    kernel = dict(kernelspec=dict(name="python3", display_name="Python 3"))
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), course / "mine.ipynb")
    with lab.notebook("mine.ipynb") as notebook:
        notebook.run_all()
        page = notebook.page
        assert notebook.errors() == []
        faulty, healthy = page.locator(".jp-OutputArea .wg").all()
        expect(healthy).to_contain_text("Found nothing wrong")
        expect(faulty).to_contain_text("Found 1 problem and 1 note")
        expect(faulty).to_contain_text("At line 2")
        expect(faulty.locator("pre").first).to_have_text(CELLS[1].splitlines()[1])
        expect(faulty.locator("img, mjx-container")).to_have_count(0)

        link = faulty.get_by_role("link", name="Lesson 3")
        anchor = page.locator(".jp-Cell:has([id=broadcast], [data-jupyter-id=broadcast])")
        link.click()
        expect(anchor).to_be_in_viewport(timeout=LONG)
