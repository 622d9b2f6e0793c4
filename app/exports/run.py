"""Runs an export: reads the selected conversations one at a time, and passes them to the format's writer."""

from collections.abc import Iterator
from pathlib import Path

from moorage.archive import summaries
from moorage.archive.filters import Filters
from moorage.archive.store import Store
from moorage.archive.views import ConversationView
from moorage.core.private_files import disk_error, output_file, remove_dead_drafts
from moorage.core.progress import Progress
from moorage.exports.original import has_original, write_original
from moorage.exports.pages import write_documents, write_notes
from moorage.exports.report import Exported, Format, empty_report
from moorage.exports.tables import write_csv, write_jsonl, write_parquet
from moorage.exports.targets import file_target, page_target


def export(
    store: Store,
    row_ids: list[int],
    format: Format,
    out: str,
    *,
    everything: bool,
    progress: Progress,
) -> Exported:
    db, home = store.db, store.home
    providers = set()
    selected = len(row_ids)
    if format == "original":
        row_ids = [row_id for row_id in row_ids if has_original(store, row_id)]

    def counted_rows() -> Iterator[int]:
        for done, row_id in enumerate(row_ids):
            progress(done, len(row_ids))
            providers.add(summaries.summary(db, row_id)["provider"])
            yield row_id
        progress(len(row_ids), len(row_ids))

    # The HTML renderer needs the whole tree, and selects the messages itself.
    whole = everything or format == "html"
    views = (summaries.conversation_view(store, row_id, everything=whole) for row_id in counted_rows())
    try:
        if format in ("markdown", "html"):
            target, one_file = page_target(out, format, home, len(row_ids))
            report = empty_report(format, target)
            if one_file:
                remove_dead_drafts(target.parent)
            if format == "markdown":
                write_notes(views, target, report, one_file=one_file, everything=everything)
            else:
                archived = (summaries.summary(db, row_id) for row_id in summaries.matching_rows(db, Filters(kind=None)))
                write_documents(views, target, report, one_file=one_file, everything=everything, archived=archived)
        else:
            report = empty_report(format, file_target(out, format, home))
            _write_file(store, counted_rows(), views, report)
            report["written"], report["sessionOnly"] = len(row_ids), selected - len(row_ids)
    except OSError as error:
        raise disk_error(error, Path(out)) from error
    return {**report, "conversations": len(row_ids), "providers": sorted(providers)}


def _write_file(store: Store, row_ids: Iterator[int], views: Iterator[ConversationView], report: Exported) -> None:
    with output_file(Path(report["path"])) as file:
        match report["format"]:
            case "jsonl":
                write_jsonl(views, file)
            case "csv":
                report["longCells"] = write_csv(views, file)
            case "parquet":
                write_parquet(views, file)
            case _:
                write_original(store, row_ids, file, report)
