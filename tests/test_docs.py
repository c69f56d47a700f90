import re

from docs import make_options

ROOT = make_options.PAGE.parents[1]


def test_the_reference_of_options_is_current():
    assert make_options.PAGE.read_text("utf-8") == make_options.page(), "run python -m docs.make_options"


def test_every_link_leads_to_a_file():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [page.parent / link for page in pages for link in re.findall(r"]\(([^):#]+)[#)]", page.read_text("utf-8"))]
    assert links
    assert [link for link in links if not link.exists()] == []
