"""Verdicts as JUnit XML, which CI servers show: a suite for each run, a case for each check."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from mrclab.common.files import needed_folder, refusal, whole_file
from mrclab.drills.result import CheckResult, Result

Named = tuple[str, Result]
"""A result, and the name that its suites begin with."""


@contextmanager
def junit_file(path: Path) -> Iterator[Callable[[Iterable[Named]], None]]:
    """Refuses a bad path at once. The file appears whole, and only if the block ends well."""

    def write(results: Iterable[Named]) -> None:
        with _refusing(path):
            stream.write(junit_xml(results))
            stream.flush()

    with ExitStack() as stack:
        with _refusing(path):
            stack.enter_context(needed_folder(path.parent))
            with suppress(FileNotFoundError):
                path.stat()  # a name that is too long would be refused only at the end
            stream = stack.enter_context(whole_file(path))
        yield write


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise refusal(f"cannot write {path}", error, "choose another --junit") from None


def junit_xml(results: Iterable[Named]) -> bytes:
    """A check that the machine was too slow to judge is an error, not a failure.

    It is not skipped, since a server would show that as green although nothing was proved.
    """
    root = Element("testsuites", name="mrclab")
    for name, result in results:
        for run in result.runs:
            title = f"{name}.{run.name}"
            suite = SubElement(root, "testsuite", name=title, timestamp=result.started[:19])
            facts = {"switch": result.switch, "seed": result.seed, "seconds": run.seconds}
            properties = SubElement(suite, "properties")
            for key, value in (facts | result.versions).items():
                SubElement(properties, "property", name=key, value=str(value))
            seen: Counter[str] = Counter()
            for check in result.checks:
                if check.run == run.name:
                    seen[check.name] += 1  # a server shows only one of the cases that share a name
                    again = f" ({seen[check.name]})" if seen[check.name] > 1 else ""
                    case = SubElement(suite, "testcase", name=check.name + again, classname=title)
                    _fill(case, check, result)
            if result.verdict == "overloaded" and not suite.findall("testcase/error"):
                _add_overload(
                    SubElement(suite, "testcase", name="machine", classname=title), result
                )
            SubElement(suite, "system-out").text = f"{result.verdict}: {result.headline}"
            SubElement(suite, "system-err").text = "\n".join(result.warnings)
            _count(suite)
            suite.set("skipped", "0")
    _count(root)
    for element in root.iter():
        element.attrib = {key: _legal(value) for key, value in element.attrib.items()}
        element.text = element.text and _legal(element.text)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _fill(case: Element, check: CheckResult, result: Result) -> None:
    case.set("time", "0")
    words = f"measured: {check.measured}" + (f"; limit: {check.limit}" if check.limit else "")
    words += f"; {check.remark}" if check.remark else ""
    if check.verdict == "failed":
        SubElement(case, "failure", type=check.check, message=words).text = words
    elif check.verdict == "overloaded":
        message = f"the machine could not keep up, so there is no verdict; {words}"
        details = "\n".join([message, *result.warnings])
        SubElement(case, "error", type="overloaded", message=message).text = details
    else:
        SubElement(case, "system-out").text = words


def _add_overload(case: Element, result: Result) -> None:
    """Overload outside every check's window still gives exit status 3, so it must show here too."""
    case.set("time", "0")
    error = SubElement(case, "error", type="overloaded", message="the machine could not keep up")
    error.text = "\n".join(result.warnings)


def _count(element: Element) -> None:
    for key, tag in ("tests", "testcase"), ("failures", "failure"), ("errors", "error"):
        element.set(key, str(len(list(element.iter(tag)))))
    element.set("time", "0")


def _legal(text: str) -> str:
    """XML cannot hold most control characters, even escaped, so they are spelt out."""
    return "".join(
        letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text
    )
