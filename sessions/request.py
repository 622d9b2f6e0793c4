"""Everything that the user asked for in one send."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from moorage.sessions.prompt import Prompt
from moorage.sessions.record import Session

# The tools in ChatGPT's menu. Each has two entries in selectors.toml that start with its name.
Tool = Literal["search", "image", "research"]


class Work(NamedTuple):
    """The settings of a task in ChatGPT Work."""

    power: int
    speed: str


class Request(NamedTuple):
    vendor: str | None
    prompt: Prompt
    files: Sequence[Path] = ()
    model: str | None = None
    effort: str | None = None
    work: Work | None = None
    tool: Tool | None = None
    output_image: Path | None = None
    # Close the tab once the answer is stored.
    close_tab: bool = False
    url: str | None = None
    # The session whose chat this one continues.
    follows: Session | None = None
    reuse_tab: bool = False
    navigate: bool = False
    deadline: float | None = None
    request_id: str | None = None
    # The label to archive the chat under.
    account: str | None = None
    # Called with the session's id as soon as that is stored, long before the send is done.
    on_session: Callable[[str], object] = lambda _: None
