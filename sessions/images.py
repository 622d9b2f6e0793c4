"""Saves the images of an answer to the path that the user gave with --output-image."""

import os
from pathlib import Path

from moorage.core.private_files import output_file
from moorage.sessions.browser.page import Page
from moorage.sessions.browser.view import anchor_of
from moorage.sessions.errors import SessionError
from moorage.sessions.record import Session
from moorage.sessions.vendors.chatgpt_backend import Backend


def checked_path(path: Path, vendor: str | None) -> str:
    """The absolute path, because the image may be collected from another folder."""
    if vendor != "chatgpt":
        raise SessionError("input.invalid", "--output-image works only with ChatGPT. Leave it out.")
    path = path.absolute()
    folder = next(parent for parent in (*path.parents, path) if os.path.lexists(parent))
    if os.path.isdir(path) or not (folder.is_dir() and os.access(folder, os.W_OK)):  # noqa: PTH112
        raise SessionError("input.invalid", f"--output-image {path} cannot be written. Give a file such as out.png.")
    return str(path)


def is_known_to_have_none(session: Session) -> bool:
    return session.captured_by == "conversation-record" and not session.answer_files


def save(page: Page, session: Session, target: Path) -> list[str]:
    """Write out.png, out-2.png and so on, and return their paths."""
    backend = Backend(page)
    if session.answer_files:
        links = [backend.link_to_file(file["id"], session.conversation_id or "") for file in session.answer_files]
    else:
        links = page.do("imageSources", anchor_of(session))
    paths = []
    for number, link in enumerate(links, 1):
        if (content := backend.download(link) if link else None) is None:
            raise SessionError("provider.image-not-saved", "ChatGPT did not give out the image.")
        paths.append(target if number == 1 else target.with_stem(f"{target.stem}-{number}"))
        with output_file(paths[-1]) as file:
            file.write(content)
    return [str(path) for path in paths]
