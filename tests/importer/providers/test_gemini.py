from support.archives import fates
from support.export_files import zipped
from support.export_records import PNG, gemini

FOLDER = "Takeout/My Activity/Gemini Apps"


def transcripts(archive):
    return [[message["text"] for message in view["messages"]] for view in archive]


def test_each_prompt_is_a_conversation_and_other_activity_is_kept_raw(archive):
    html = '<h2>Tea</h2><ul><li><b>Green</b> &amp; <a href="https://t.example">black</a></li></ul><pre><code>a_b</code></pre>'
    entries = [gemini("", second=3, title="Gave feedback: Good"), gemini("No answer", second=2), gemini("Tea?", html)]
    search = [{"header": "Search", "title": "Searched for tea", "time": "2024-01-01T00:00:00Z"}]
    report = archive.take_zip(
        {f"{FOLDER}/MyActivity.json": entries, "Takeout/My Activity/Search/MyActivity.json": search}
    )
    assert (report["outcome"], fates(report)) == ("complete", {"new": 2, "skipped": 1})
    assert transcripts(archive) == [
        ["No answer"],
        ["Tea?", "## Tea\n\n- **Green** & [black](https://t.example)\n\n```\na_b\n```"],
    ]
    assert [view["url"] for view in archive] == [None, None]
    assert len(archive.raw_records()) == 3


def test_later_takeout_adds_only_what_is_new(archive):
    archive.take(gemini("again", second=1), gemini("again"))
    report = archive.take(gemini("again", second=2), gemini("again", second=1), gemini("again", "<p>late answer</p>"))
    assert fates(report) == {"new": 1, "unchanged": 1, "updated": 1}


def test_prompt_with_decomposed_accents_or_blanks_around_it_is_the_same_conversation(archive):
    archive.take(gemini("café"), gemini("", title=" Prompted cafe\u0301 "))
    assert len(archive.ids()) == 1


def test_entry_in_another_language_is_a_prompt(archive):
    archive.take(gemini("", "<p>Ja</p>", header="Gemini-Apps", title="Eingegebener Prompt: Tee?"))
    assert transcripts(archive) == [["Eingegebener Prompt: Tee?", "Ja"]]


def test_attached_files_are_found_beside_the_activity(archive):
    upload = zipped({"main.py": b"print(1)"})
    entry = gemini("Look", attachedFiles=["cat-1a2b.jpeg", "code-3c4d.zip"], imageFile="cat-1a2b.jpeg")
    members = {"MyActivity.json": [entry], "cat-1a2b.png": PNG, "code-3c4d.zip": upload}
    archive.take_zip({f"{FOLDER}/{name}": content for name, content in members.items()})
    assert archive.files_of(archive.ids()[0]) == [
        ("cat-1a2b.jpeg", "image/png", PNG),
        ("code-3c4d.zip", "application/zip", upload),
    ]
