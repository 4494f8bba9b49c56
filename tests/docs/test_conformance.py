"""Each MUST that docs/conformance.md claims has a test that names its section.

A test names sections in the first line of its docstring, and in this form only:

    def test_a_probe_gets_a_sack_with_its_id():
        '''MRC 1.0, 7.4.6 and 7.5.2.'''

A row of the page has four cells: its sections, its level, the rule, and tests and notes.

- The level is the specification's strongest word for the rule: MUST, SHOULD or MAY. It is empty
  where the text only describes.
- Every section of a MUST row must be named by one of the tests in that row, unless the row's notes
  begin with **Differs:** or **Left out.**, and so claim nothing.
- A test that names a section must be in a row of that section, so the page cannot fall behind.

To claim a new MUST, write its test with such a docstring, and put its name in the row.
"""

import ast
import re
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
SECTION = r"\d+(?:\.\d+)*"
CITATION = re.compile(rf"MRC 1\.0, ({SECTION}(?:(?:, | and ){SECTION})*)\.")
DISCLAIMERS = ("**Differs:**", "**Left out.**")


class Row(NamedTuple):
    sections: list[str]
    level: str
    notes: str

    @property
    def tests(self):
        return re.findall(r"`(\w+)`", self.notes)


def rows_of(page):
    lines = [line for line in page.splitlines() if re.match(r"\| \d", line)]
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return [Row(sections.split(", "), level, notes) for sections, level, _, notes in cells]


def citations_in(source):
    """The sections that each test names, by its name without `test_`."""
    found = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
            first_line = (ast.get_docstring(node) or "").partition("\n")[0]
            if first_line.startswith("MRC 1.0"):
                cited = CITATION.fullmatch(first_line)
                assert cited, f"{node.name}: write it like 'MRC 1.0, 7.4.6 and 7.5.2.'"
                found[node.name.removeprefix("test_")] = re.findall(SECTION, cited[1])
    return found


def unproven(rows, citations):
    return [
        section
        for row in rows
        if row.level == "MUST" and not row.notes.startswith(DISCLAIMERS)
        for section in row.sections
        if not any(section in citations.get(test, ()) for test in row.tests)
    ]


def unlisted(rows, citations):
    listed = {(test, section) for row in rows for test in row.tests for section in row.sections}
    cited = {(test, section) for test, sections in citations.items() for section in sections}
    return sorted(cited - listed)


@pytest.fixture(scope="module")
def rows():
    return rows_of((ROOT / "docs/conformance.md").read_text())


@pytest.fixture(scope="module")
def citations():
    sources = (file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    return {
        test: sections
        for source in sources
        if "MRC 1.0" in source
        for test, sections in citations_in(source).items()
    }


def test_each_must_that_is_claimed_has_a_test_that_names_its_section(rows, citations):
    assert sum(row.level == "MUST" for row in rows) > 30
    assert unproven(rows, citations) == []


def test_a_test_that_names_a_section_is_in_a_row_of_that_section(rows, citations):
    assert unlisted(rows, citations) == []


def test_rows_are_well_formed_and_in_the_specifications_order(rows):
    assert {row.level for row in rows} <= {"MUST", "SHOULD", "MAY", ""}
    assert all(re.fullmatch(SECTION, section) for row in rows for section in row.sections)
    firsts = [tuple(map(int, row.sections[0].split("."))) for row in rows]
    assert firsts == sorted(firsts)


@pytest.mark.parametrize(
    ("row", "not_proven", "not_listed"),
    [
        ("| 7.4 | MUST | A rule. | `it` |", [], []),
        ("| 7.4, 7.5 | MUST | A rule. | `it` |", ["7.5"], []),
        ("| 7.4.1 | MUST | A rule. | `it` |", ["7.4.1"], [("it", "7.4")]),
        ("| 7.4 | MUST | A rule. | `another` |", ["7.4"], [("it", "7.4")]),
        ("| 7.4 | MUST | A rule. | Mostly. **Differs:** a little. |", ["7.4"], [("it", "7.4")]),
        ("| 7.4 | MUST | A rule. | **Differs:** wholly. |", [], [("it", "7.4")]),
    ],
)
def test_a_claim_with_no_proof_is_found(row, not_proven, not_listed):
    citations = citations_in('def test_it():\n    """MRC 1.0, 7.4."""\ndef test_another(): ...')
    assert unproven(rows_of(row), citations) == not_proven
    assert unlisted(rows_of(row), citations) == not_listed
