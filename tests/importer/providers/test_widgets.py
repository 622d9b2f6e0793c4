from moorage.importer.providers.widgets import readable


def test_a_widget_reads_as_its_title_texts_and_lists():
    widget = {
        "steps": [{"text": "Boil", "minutes": 5, "stepId": "s1", "details": [{"type": "text", "text": "Gently"}]}],
        "source": {"url": "https://a.example", "title": "Book"},
        "description": "Quick",
        "title": "Dal",
        "status": "open",
        "done": False,
    }
    expected = "**Dal**\n\nQuick\n\nSource:\n\n[Book](https://a.example)\n\nSteps:\n\n- Boil — Minutes: 5\n  - Gently"
    assert readable(widget) == readable(dict(reversed(widget.items()))) == expected


def test_text_is_found_at_any_depth():
    widget = "needle"
    for _ in range(5000):
        widget = {"inner": widget}
    assert readable(widget) == "needle"
