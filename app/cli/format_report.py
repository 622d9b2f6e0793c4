"""What `doctor --formats` prints."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from moorage.cli.console import emit, open_archive, progress_bar
from moorage.core.quantities import counted
from moorage.core.sanitising import one_line

if TYPE_CHECKING:
    from moorage.importer.audit import FormatReport


def check_formats() -> int:
    with open_archive() as archive, progress_bar("Checking the records") as progress:
        report = archive.audit_formats(progress)
    emit(report, _lines)
    return 0 if report["ok"] else 1


def _lines(report: "FormatReport") -> Iterator[str]:
    formats = ", ".join(f"{number:,} {name}" for name, number in report["records"].items())
    checked = counted(sum(report["records"].values()), "raw record")
    yield f"moorage {report['version']} checked {checked}" + (f": {formats}." if formats else ".")
    if report["ok"]:
        yield "It found no unknown types, no leftover markup and no unread text."
        return
    yield ""
    for finding in report["findings"]:
        how_often = f"{counted(finding['count'], 'time')} in {counted(finding['records'], 'record')}"
        what = f"{finding['kind'].replace('-', ' ')}: {finding['name']}"
        yield one_line(f"{finding['format']}: {what} ({how_often})", 1000)
    yield ""
    yield "The raw records are kept whole, and are read again when an update of moorage understands more."
    yield "This report names fields and quotes no chat. Please paste it into a bug report."
