"""Which of the conversations that a site lists are worth fetching."""

from moorage.archive.inventory import wanted
from support.export_records import FILE_A, T0, chatgpt, image, multimodal, node


def test_missing_and_outdated_conversations_are_wanted_but_not_forgotten_ones(archive):
    archive.take(*(chatgpt(key, "hi", update_time=T0) for key in ("same", "outdated", "untimed", "forgotten")))
    archive.forget("forgotten")
    listed = {"same": T0 + 1.5, "outdated": T0 + 60, "untimed": None, "forgotten": T0 + 60, "missing": T0}
    assert wanted(archive._store.db, "chatgpt", listed, files=True) == ["outdated", "untimed", "missing"]


def test_conversation_is_wanted_for_its_files_until_a_sender_has_tried_for_them(archive):
    record = chatgpt("c", node("q", "user", multimodal(image(FILE_A))))
    archive.take(record)
    assert [wanted(archive._store.db, "chatgpt", {"c": T0}, files=files) for files in (False, True)] == [[], ["c"]]
    tried = [{"conversation_id": "c", "names": {}}]
    archive.take_zip({"conversations.json": [record], "moorage/files-tried-v1.json": tried})
    assert wanted(archive._store.db, "chatgpt", {"c": T0}, files=True) == []
