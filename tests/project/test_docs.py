"""The manual is true: its `sh` blocks run, and its links, options and messages exist."""

import re

import pytest

from harness import BUILD, PYTHON, READER, ROOT, calltap, need_module, need_sample, run

PAGES = sorted([ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")])


def commands_of(page, language="sh"):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.DOTALL))


@pytest.mark.parametrize("page", filter(commands_of, PAGES), ids=lambda page: page.name)
def test_the_commands_that_a_page_shows_work(page, scratch):
    """They are written for the checkout's root, for which links stand in."""
    script = commands_of(page)
    for name in "samples", "docs":
        (scratch / name).symlink_to(ROOT / name)
    (scratch / "build").symlink_to(BUILD)
    for sample in re.findall(r"build/samples/([\w./-]+)", script):
        need_sample(sample)
    result = run("bash", "-ec", f"PATH={BUILD}/bin:$PATH\n{script}", env={"HOME": scratch})
    assert result.stdout + result.stderr and "warning:" not in result.stderr
    if commands_of(page, "python"):
        need_module("pandas")
        result = run(PYTHON, "-c", commands_of(page, "python"), env={"HOME": scratch})
        assert re.search(r"^smooth +100 ", result.stdout, re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))
                              for heading in re.findall(r"^#+ (.*)", target.read_text(), re.M)]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if page.name not in readme] == ["README.md"]


def test_the_other_tools_command_lines_use_options_that_exist():
    shown = re.findall(r"`calltap (\w+)([^`]*)`", (ROOT / "docs/migrating.md").read_text())
    assert len(shown) > 20
    for command, words in shown:
        described = calltap(command, "--help").stdout
        ours = re.split(r" \./| env | mpirun ", words)[0]
        for option in re.findall(r" (--?[A-Za-z][\w-]*)", ours):
            assert re.search(rf" {option if option[1] == '-' else option[:2]}\b", described), words


def test_troubleshooting_quotes_messages_that_exist():
    product = b"".join(path.read_bytes()
                       for path in [READER, *BUILD.glob("lib/calltap/*.so")]).decode("latin-1")
    quoted = re.findall(r"^\| `([^`]+)`", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    assert len(quoted) > 20
    assert [part for message in quoted for part in message.split("…")
            if part.strip() not in product] == []
