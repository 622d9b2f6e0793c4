"""Claude shows some tool calls as cards: a draft, a question, a chart. Their input is what the user saw."""

import re
from collections.abc import Callable
from itertools import zip_longest

from moorage.archive.model import Notice
from moorage.importer.providers import markdown
from moorage.importer.providers.fields import JsonObject, first_string, obj, objects, paragraphs, string
from moorage.importer.providers.widgets import readable, unknown_widget

# New cards have been named like the old ones. Other tools, such as those of connectors, are not shown.
_NAMED_LIKE_A_CARD = re.compile(r"\w+_(?:display|compose|card)_v\d+|ask_user_\w+|(?:visualize:)?show_\w+")
_VERSION = re.compile(r"_v\d+$")


def card_text(tool: str, call: JsonObject, notices: list[Notice]) -> str:
    """The card as Markdown. It is empty if the tool is not a card."""
    if render := _CARDS.get(_VERSION.sub("", tool)):
        return render(call) or readable(call)
    return unknown_widget(tool, call, notices) if _NAMED_LIKE_A_CARD.fullmatch(tool) else ""


def _without(card: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in card.items() if key not in keys}


def _draft(card: JsonObject) -> str:
    variants = (
        paragraphs(
            readable({"title": variant.get("label")}),
            readable(_without(variant, "label", "subject", "body")),
            variant.get("subject") and f"Subject: {variant['subject']}",
            variant.get("body"),
        )
        for variant in objects(card.get("variants"))
    )
    heading = _without(card, "variants", "summary_title") | {"title": card.get("summary_title")}
    return paragraphs(readable(heading), *variants)


def _questions(card: JsonObject) -> str:
    return paragraphs(readable(_without(card, "questions")), *map(_question, objects(card.get("questions"))))


def _question(question: JsonObject) -> str:
    """A question to the user, or one of a quiz."""
    right = question.get("correct_option_id")
    answer = next((one.get("text") for one in objects(question.get("options")) if right and one.get("id") == right), "")
    return paragraphs(
        readable({"title": first_string(question, "question", "prompt")}),
        readable(question.get("options")),
        readable(_without(question, "question", "prompt", "options") | {"answer": answer}),
    )


def _chart(card: JsonObject) -> str:
    axis, series = obj(card.get("x_axis")), objects(card.get("series"))
    columns = [axis.get("data") or axis.get("categories"), *(one.get("values") for one in series)]
    lists = [column for column in columns if isinstance(column, list)]
    if not series or len(lists) < len(columns):
        return ""
    header = [first_string(axis, "title", "label") or "", *(string(one.get("name")) for one in series)]
    rows = [header, *([readable(cell) for cell in row] for row in zip_longest(*lists))]
    unit = first_string(obj(card.get("y_axis")), "title", "label")
    return paragraphs(
        readable(_without(card, "x_axis", "y_axis", "series")), unit, markdown.table([*map(markdown.table_row, rows)])
    )


def _recipe(card: JsonObject) -> str:
    """The steps refer to ingredients as {id}."""
    listed = [
        (string(one.get("id")), " ".join(filter(None, (readable(one.get(key)) for key in ("amount", "unit", "name")))))
        for one in objects(card.get("ingredients"))
    ]
    by_id = dict(listed)
    return paragraphs(
        readable(_without(card, "ingredients", "steps", "notes")),
        readable([text for _, text in listed] or card.get("ingredients")),
        "Steps:" if card.get("steps") else "",
        re.sub(r"\{(\w+)\}", lambda found: by_id.get(found[1], found[0]), readable(card.get("steps"))),
        readable(card.get("notes")),
    )


def _drawing(card: JsonObject) -> str:
    """The words in an SVG or HTML widget. One that only a script fills is shown as its code."""
    # It takes a tenth of a second to load, which most imports should not pay.
    from bs4 import BeautifulSoup

    code = string(card.get("widget_code"))
    lines = BeautifulSoup(f"<div>{code}</div>", "html.parser").stripped_strings
    words = readable([markdown.escaped(" ".join(line.split())) for line in lines])
    title = readable({"title": string(card.get("title")).replace("_", " ")})
    return paragraphs(title, words or (code and markdown.fenced(code, "html")))


_CARDS: dict[str, Callable[[JsonObject], str]] = {
    "ask_user_input": _questions,
    "chart_display": _chart,
    "comparison_card_display": readable,
    "featured_card_display": readable,
    "itinerary_display": readable,
    "link_preview_display": readable,
    "message_compose": _draft,
    "options_card_display": readable,
    "places_list_display": readable,
    "places_map_display": readable,
    "product_carousel_display": readable,
    "quiz_display": _questions,
    "recipe_display": _recipe,
    "step_card_display": readable,
    "translation_display": readable,
    "visualize:show_widget": _drawing,
}
