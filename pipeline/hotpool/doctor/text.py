"""The findings, for a reader or for a script."""

from collections.abc import Iterable
from dataclasses import asdict
from itertools import groupby
from typing import Any

from hotpool.console import console
from hotpool.doctor.findings import Finding
from hotpool.speeds import Speed


def print_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Print each finding as it comes, so that one can see which check is slow."""
    seen = []
    for topic, group in groupby(findings, lambda finding: finding.topic):
        console.print(f"{topic}:")
        for finding in group:
            console.print(f"  {finding.status:8} {finding.subject:26} {finding.detail}")
            seen.append(finding)
    broken = [finding.subject for finding in seen if finding.status == "broken"]
    console.print(f"Broken: {'; '.join(broken)}." if broken else "Nothing is broken.")
    return seen


def as_mapping(findings: list[Finding], speeds: list[Speed]) -> dict[str, Any]:
    return {
        "ok": all(finding.status != "broken" for finding in findings),
        "checks": [finding._asdict() for finding in findings],
        "speeds": list(map(asdict, speeds)),
    }
