"""Collects the findings about an input."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from clusterbook.api_types.common import Finding, Severity
from clusterbook.errors import Invalid
from clusterbook.text import did_you_mean, plural, printable

LISTED_ALIKE = 10
LISTED_IN_ALL = 100
_MOST_HINTS = 40
_POSITION = re.compile(r"(?<=/tasks/)[^/]*|[0-9]+")


class Report:
    """Gathers every finding about one input, and sums up those that repeat."""

    def __init__(self) -> None:
        self._listed: list[Finding] = []
        self._first_unlisted: dict[str, Finding] = {}
        self._alike: Counter[tuple[str, str]] = Counter()
        self._counts: Counter[str] = Counter()
        self._hints = 0
        self._line_of: Callable[[str], int] | None = None
        self._file = ""

    def locate(self, line_of: Callable[[str], int], file: str = "") -> None:
        """From now on, findings give the line that their pointer stands for, and the file if it is named."""
        self._line_of, self._file = line_of, file

    def error(self, code: str, pointer: str, message: str) -> None:
        self.add("error", code, pointer, message)

    def warning(self, code: str, pointer: str, message: str) -> None:
        self.add("warning", code, pointer, message)

    def error_at(self, line: int, code: str, pointer: str, message: str) -> None:
        self._keep(Finding(severity="error", code=code, pointer=pointer, message=message, line=line))

    def add(self, severity: Severity, code: str, pointer: str, message: str) -> None:
        self._keep(Finding(severity=severity, code=code, pointer=pointer, message=message))

    def _keep(self, finding: Finding) -> None:
        code, pointer = finding["code"], finding["pointer"]
        self._counts[code] += 1
        is_first_of_its_code = self._counts[code] == 1
        if len(self._listed) < LISTED_IN_ALL or is_first_of_its_code:
            # Findings are alike if they differ only in a task or a position in a list.
            kind = (code, _POSITION.sub("*", pointer))
            self._alike[kind] += 1
            if self._alike[kind] <= LISTED_ALIKE:
                self._listed.append(finding)
                return
        self._first_unlisted.setdefault(code, finding)

    def hint(self, typed: str, choices: Iterable[str]) -> str:
        """`did_you_mean`, which is slow, for the first few dozen faults only."""
        self._hints += 1
        return did_you_mean(typed, choices) if self._hints <= _MOST_HINTS else ""

    @property
    def findings(self) -> list[Finding]:
        findings = list(self._listed)
        for code, first in self._first_unlisted.items():
            total = self._counts[code]
            others = total - sum(listed["code"] == code for listed in self._listed) - 1
            note = f" The same goes for {others:,} more, {total:,} in all." if others else ""
            findings.append({**first, "message": first["message"] + note})
        findings.sort(key=lambda finding: finding["severity"] != "error")
        return in_file(map(self._with_line, findings), self._file)

    def _with_line(self, finding: Finding) -> Finding:
        line = finding.get("line") or (self._line_of(finding["pointer"]) if self._line_of else None)
        return {**finding, "line": line, "message": f"Line {line}: {finding['message']}"} if line else finding

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding["severity"] == "error"]

    def raise_errors(self) -> None:
        if errors := self.errors:
            more = f" ({plural(len(errors) - 1, 'more error')})" if len(errors) > 1 else ""
            raise Invalid(errors[0]["message"] + more, self.findings)


def in_file(findings: Iterable[Finding], file: str) -> list[Finding]:
    """Names the file in each, as compilers do: "clusters/resnet.yaml:7: ..."."""
    named = []
    for finding in findings:
        if file and "file" not in finding:
            place, message = printable(file), finding["message"]
            if line := finding.get("line"):
                place, message = f"{place}:{line}", message.removeprefix(f"Line {line}: ")
            finding = {**finding, "file": file, "message": f"{place}: {message}"}
        named.append(finding)
    return named


def refusal(code: str, pointer: str, message: str, line: int | None = None) -> Invalid:
    """The error for a fault after which nothing more can be read."""
    finding = Finding(severity="error", code=code, pointer=pointer, message=message)
    if line:
        finding["line"] = line
    return Invalid(message, [finding])


def bad_parameter(message: str) -> Invalid:
    return refusal("bad_parameter", "", message)


def child(pointer: str, key: object) -> str:
    """Extends a JSON Pointer (RFC 6901)."""
    step = str(key)[:300].replace("~", "~0").replace("/", "~1")
    return f"{pointer}/{step.encode(errors='replace').decode()}"
