"""Sends in the live page of an archived conversation, and works out where in the archive that turn belongs."""

from dataclasses import dataclass

from moorage.api.opening import open_store
from moorage.archive import conversation_rows, lookup, summaries
from moorage.archive.model import Conversation
from moorage.archive.tree import newest_leaf
from moorage.archive.views import Summary
from moorage.core.errors import InputError
from moorage.core.home import Home
from moorage.core.sites import SESSION_ID_PREFIX
from moorage.sessions.browser.cdp import Json
from moorage.sessions.errors import SessionError
from moorage.sessions.recovery import conversation_id_of, safe_url
from moorage.sessions.runtime import Runtime
from moorage.sessions.sending import Request
from moorage.sessions.store.reading import Record
from moorage.sessions.store.writing import Ledger
from moorage.sessions.vendors import VENDORS

_CARRY_OVER = (
    "To carry it into a new chat, save it with `moorage show`, and give that to `moorage web-ai query --file`."
)
_BEHIND = (
    "The site shows messages that the archive lacks. The new turn is archived without them; "
    "run the extension or import a new export to get them."
)
_OTHER_BRANCH = "The site is on another branch than the archive was. The transcript now follows the site's."


@dataclass(frozen=True)
class LiveChat:
    url: str
    accounts: list[str]
    archived: Conversation

    def send(self, runtime: Runtime, ledger: Ledger, request: Request) -> Json:
        try:
            sent = runtime.send(request)
        except SessionError as error:
            if error.evidence.get("reason") == "conversation-mismatch" and self.accounts:
                error.message += f" The archive has it under the account label {', '.join(map(repr, self.accounts))}."
            raise
        record = ledger.get(sent["sessionId"])
        # A retry that joins its first run finds the archive changed by that run.
        if "parentTurnId" not in record:
            parent, warning = self._placement(record)
            ledger.update(record["sessionId"], parentTurnId=parent)
            sent["warnings"] += [warning] if warning else []
        return sent

    def _placement(self, record: Record) -> tuple[str | None, str | None]:
        """The message below which the record's turn goes, if not the page's last; and a warning."""
        page_ids = record["turnsBefore"]["ids"]
        if not page_ids:
            return None, None
        messages, leaf = self.archived.messages, self.archived.current_id
        if all(message.id != page_ids[-1] for message in messages):
            # Below a missing parent, a turn is placed under the newest leaf until that parent comes.
            return (None if leaf == newest_leaf(messages) else leaf), _BEHIND
        # A page names one message of each turn, and a generated image or a report can lie below that one.
        for message in reversed([message for message in messages if message.on_path]):
            if message.id == page_ids[-1]:
                return leaf, None
            if message.role == "user" and not message.hidden:
                break
        return None, _OTHER_BRANCH


def find_live_chat(home: Home, ledger: Ledger, reference: str) -> LiveChat:
    with open_store(home) as store, store.reading():
        row_id = lookup.resolve(store.db, reference)
        summary, archived = summaries.summary(store.db, row_id), conversation_rows.load(store.db, row_id)
    url = summary["url"]
    if url and archived.provider == "gemini":
        url = _gemini_url(ledger, archived.id)
    if url is None or archived.provider not in VENDORS:
        raise InputError("continue.no-live-page", f"{_why_not(summary)} {_CARRY_OVER}", retry_hint="start-new-chat")
    return LiveChat(url, summary["accounts"], archived)


def _gemini_url(ledger: Ledger, conversation_id: str) -> str | None:
    """A stored URL is preferred, since it also names the Google account and the Gem."""
    gemini = VENDORS["gemini"]
    known = [record for record in ledger.all(gemini.name) if conversation_id_of(record) == conversation_id]
    return safe_url(gemini, known[-1] if known else {"conversationUrl": f"{gemini.start_url}/{conversation_id}"})


def _why_not(summary: Summary) -> str:
    if summary["kind"] != "chat":
        return f"That is a {summary['kind']}, not a chat, so it cannot be continued."
    if summary["provider"] == "claude":
        by_hand = f" Go on by hand at {summary['url']} ." if summary["url"] else ""
        return f"moorage does not drive Claude's site, because its terms forbid that.{by_hand}"
    if summary["provider"] == "gemini" and not summary["conversationId"].startswith(SESSION_ID_PREFIX):
        return "That chat came from Google Takeout, which does not say where its page is."
    return "No address that is safe to open is known for that chat."
