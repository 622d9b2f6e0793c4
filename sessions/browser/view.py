"""What page.js is told about a session, and what it reports about a page."""

from typing import Literal

from msgspec import Struct

from moorage.sessions.record import Session

Obstacle = Literal["login-required", "bot-check", "rate-limited", "fault"]


class _Data(Struct, frozen=True, rename="camel"):
    pass


class Before(_Data, frozen=True):
    prompts: int
    last_prompt_digest: str | None
    ids: list[str]


class Anchor(_Data, frozen=True):
    """What page.js needs to find a session's turn. The fields are described there."""

    id: str | None
    digest: str | None
    prompt: str | None
    before: Before | None
    answers_before: int
    just_sent: bool


def anchor_of(session: Session, *, just_sent: bool = False) -> Anchor:
    return Anchor(
        id=session.site_prompt_id,
        digest=session.prompt_digest,
        prompt=session.prompt if session.is_ours else None,
        before=Before(*session.turns_before) if session.turns_before else None,
        answers_before=session.answers_before,
        just_sent=just_sent,
    )


class Turn(_Data, frozen=True):
    role: Literal["user", "assistant"]
    id: str | None


class ShownPrompt(_Data, frozen=True):
    id: str | None
    digest: str
    # No later prompt is on the page.
    is_last: bool


class ShownAnswer(_Data, frozen=True):
    id: str | None
    text: str
    has_media: bool = False
    has_end_marker: bool = False
    # The page says that the user stopped the answer.
    stopped: bool = False
    # A progress indicator is showing inside the answer.
    busy: bool = False


class PageView(_Data, frozen=True):
    """A chat page at one moment."""

    url: str
    loaded: bool = True
    obstacle: Obstacle | None = None
    # The text in the message box, or None if there is no message box.
    composer: str | None = None
    has_stop_button: bool = False
    turns: tuple[Turn, ...] = ()
    last_prompt_digest: str | None = None
    # The last message on the page is an answer with an end marker.
    ends_with_answer: bool = False
    # The turn that the anchor describes, if the page shows it.
    prompt: ShownPrompt | None = None
    answer: ShownAnswer | None = None

    @property
    def has_own_stop_button(self) -> bool:
        """The stop button belongs to the page's last turn, which may be a later one than the anchor's."""
        return self.has_stop_button and (self.prompt is None or self.prompt.is_last)


class Control(_Data, frozen=True):
    """A visible, enabled button or menu item. `x` and `y` are its centre."""

    x: float
    y: float
    checked: bool
    # The position of a slider, and its last position.
    value: int | None
    maximum: int | None
