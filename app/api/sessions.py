"""The session runtime, for Python programs and for the CLI. Results are the dictionaries that `--json` prints.

What needs a browser or the archive is imported where it is used, so that listing sessions stays quick.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moorage.core.errors import MoorageError
from moorage.core.home import Home
from moorage.sessions import notifications
from moorage.sessions.durations import chosen_deadline, moment_in, seconds_in
from moorage.sessions.errors import SessionError
from moorage.sessions.store.reading import Record, Store, agent_home
from moorage.sessions.store.writing import Ledger, sort_key

if TYPE_CHECKING:
    from moorage.sessions.runtime import Runtime

Json = dict[str, Any]
StrPath = str | os.PathLike[str]
Duration = str | float


def _silent(_: object) -> None:
    pass


class Sessions:
    """Prompts to ChatGPT, Gemini and Grok. Finished turns go to the archive in `home`; `tell` gets progress lines.

    `store` takes the place of `BROWSER_AGENT_HOME`. Setting `cancel` ends a wait for an answer from another thread.
    """

    def __init__(
        self,
        home: StrPath | None = None,
        tell: Callable[[str], None] = _silent,
        *,
        store: StrPath | None = None,
        cancel: threading.Event | None = None,
    ) -> None:
        self._home = Home(home)
        self._tell = tell
        self._cancel = cancel or threading.Event()
        self._ledger = Ledger(Store(Path(store) if store else agent_home(), tell))

    def render(
        self, prompt: str = "", *, vendor: str | None = None, context_from_files: Sequence[str] = (), **fields: str
    ) -> Json:
        """What `send` would type. `fields` are question, system, project, goal, context, output and constraints."""
        from moorage.sessions.prompt import Prompt, utf16_length
        from moorage.sessions.vendors import vendor_named

        text = Prompt(prompt=prompt, **fields).with_files(context_from_files).text()
        rendered = {"markdown": text, "composerText": text, "estimatedChars": utf16_length(text), "warnings": []}
        return {
            "ok": True,
            "vendor": vendor_named(vendor or "chatgpt").name,
            "status": "rendered",
            "rendered": rendered,
            "warnings": [],
        }

    def status(self, vendor: str | None = None) -> Json:
        from moorage.sessions.health import check_site
        from moorage.sessions.vendors import vendor_named

        return check_site(self._runtime.browser, vendor_named(vendor or "chatgpt"))

    def send(
        self,
        prompt: str = "",
        *,
        vendor: str | None = None,
        session: str | None = None,
        conversation: str | None = None,
        url: str | None = None,
        files: Sequence[StrPath] = (),
        context_from_files: Sequence[str] = (),
        model: str | None = None,
        effort: str | None = None,
        timeout: Duration | None = None,
        deadline: str | None = None,
        request_id: str | None = None,
        reuse_tab: bool = False,
        navigate: bool = False,
        notify: bool = False,
        on_session: Callable[[str], object] = _silent,
        **fields: str,
    ) -> Json:
        """Returns once the site shows the prompt; `on_session` gets the session's id before that.

        With `session`, it is a follow-up in that session's thread, and with `conversation`, in that archived chat.
        """
        from moorage.sessions.prompt import Prompt
        from moorage.sessions.sending import Request
        from moorage.sessions.vendors import VENDORS, vendor_named

        chat = None
        if conversation is not None:
            from moorage.api.continuing import find_live_chat

            if session or url:
                raise SessionError("input.invalid", "Name the chat in one way only: by conversation, session or URL.")
            chat = find_live_chat(self._home, self._ledger, conversation)
            url, vendor = chat.url, chat.archived.provider
        follows = self._ledger.get(session) if session else None
        at_url = next((name for name, known in VENDORS.items() if url and known.is_at(url)), "chatgpt")
        request = Request(
            vendor=vendor_named(follows.get("vendor") if follows else vendor or at_url),
            prompt=Prompt(prompt=prompt, **fields).with_files(context_from_files),
            files=[Path(file) for file in files],
            model=model,
            effort=effort,
            url=url,
            follows=follows,
            reuse_tab=reuse_tab,
            navigate=navigate,
            deadline=chosen_deadline(deadline, timeout),
            request_id=request_id,
            on_session=on_session,
        )
        sent = chat.send(self._runtime, self._ledger, request) if chat else self._runtime.send(request)
        return self._with_watcher(sent, navigate=navigate) if notify else sent

    def send_work(
        self,
        prompt: str,
        *,
        power: int,
        speed: str = "standard",
        timeout: Duration | None = None,
        request_id: str | None = None,
        notify: bool = False,
    ) -> Json:
        """Start a task in ChatGPT Work."""
        from moorage.sessions.prompt import Prompt
        from moorage.sessions.sending import Request, Work
        from moorage.sessions.vendors import vendor_named

        if power not in range(1, 7) or speed not in ("standard", "fast"):
            raise SessionError("input.invalid", "Give --power from 1 to 6, and --speed standard or fast.")
        work, until = Work(power, speed), chosen_deadline(None, timeout)
        sent = self._runtime.send(
            Request(vendor_named("chatgpt"), Prompt(prompt=prompt), work=work, deadline=until, request_id=request_id)
        )
        return self._with_watcher(sent, navigate=False) if notify else sent

    def query(self, prompt: str = "", **options: Any) -> Json:
        """`send`, then `poll`."""
        # Fixed first, so that a send that outlasts a short timeout does not earn a fresh wait.
        until = chosen_deadline(options.get("deadline"), options.get("timeout"))
        sent = self.send(prompt, **options)
        record = self._ledger.get(sent["sessionId"])
        result = self._runtime.poll(record, until, navigate=options.get("navigate", False))
        # The one about the URL is out of date by now.
        result["warnings"] += [warning for warning in sent["warnings"] if warning != "conversation-url-not-seen-yet"]
        return result

    def continue_conversation(self, conversation: str, prompt: str = "", **options: Any) -> Json:
        """`query` in the live page of an archived chat, named by its id, the start of its id, or its URL."""
        return self.query(prompt, conversation=conversation, **options)

    def poll(
        self,
        session: str | None = None,
        *,
        vendor: str | None = None,
        timeout: Duration | None = None,
        deadline: str | None = None,
        navigate: bool = False,
    ) -> Json:
        """Wait for the answer. A timeout is a result with `ok` false, and can be polled again."""
        until = chosen_deadline(deadline, timeout)
        runtime, record, among = self._choose(session, vendor)
        result = runtime.poll(record, until, navigate=navigate)
        if among:
            result["warnings"].append(
                f"{len(among)} sessions are active, and this is the latest. Name one with --session."
            )
        return result

    resume = poll

    def stop(self, session: str | None = None, *, vendor: str | None = None, navigate: bool = False) -> Json:
        runtime, record, among = self._choose(session, vendor)
        if among:
            message = f"Several sessions are active: {', '.join(among)}. Name the one to stop with --session."
            raise SessionError("session.target-ambiguous", message, candidates=among)
        return runtime.stop(record, navigate=navigate)

    def watch(
        self,
        session: str,
        on_event: Callable[[Json], None] = _silent,
        *,
        vendor: str | None = None,
        interval: Duration = 0,
        poll_timeout: Duration = 30,
        max_iterations: int | None = None,
        timeout: Duration | None = None,
        deadline: str | None = None,
        navigate: bool = False,
    ) -> Json:
        from moorage.sessions.watch_rounds import watch

        record = self._ledger.get(session)
        if vendor not in (None, record.get("vendor")):
            raise SessionError(
                "watcher.vendor-mismatch", f"That is a {record.get('vendor')} session. Leave --vendor out."
            )
        return watch(
            self._runtime,
            self._ledger,
            record,
            on_event,
            until=chosen_deadline(deadline, timeout),
            round_seconds=seconds_in(poll_timeout, "--poll-timeout"),
            interval=seconds_in(interval, "--interval"),
            most_rounds=max_iterations,
            navigate=navigate,
        )

    def add_watcher(self, session: str, *, navigate: bool = False) -> Json:
        """Have this home's `moorage serve` follow the session and notify once, now or whenever it is started."""
        from moorage.sessions.runtime import default_deadline

        deadline = default_deadline(self._ledger.get(session))
        record = notifications.start_watcher(self._ledger, session, self._home.root, deadline, navigate=navigate)
        return {"ok": True, "status": "watching", "watcher": notifications.watcher_view(record)}

    def watchers(self, *, vendor: str | None = None, status: str | None = None) -> Json:
        """This home's, ended ones included, oldest session first."""
        views = map(notifications.watcher_view, self._watched(vendor))
        return {"ok": True, "status": "list", "watchers": [one for one in views if status in (None, one["status"])]}

    def notifications(
        self, *, vendor: str | None = None, status: str | None = None, session: str | None = None
    ) -> Json:
        """Oldest first. They last as long as their sessions."""
        records = (record for record in self._watched(vendor) if session in (None, record.get("sessionId")))
        views = (one for record in records for one in notifications.notification_views(record))
        fitting = sorted((one for one in views if status in (None, one.get("status"))), key=lambda one: one["eventId"])
        return {"ok": True, "status": "list", "notifications": fitting}

    def reattach(self, session: str, *, navigate: bool = False) -> Json:
        """Bind the session to its tab, and bring that to the front."""
        return self._runtime.reattach(self._ledger.get(session), navigate=navigate)

    def show(self, session: str) -> Json:
        return {"ok": True, "status": "show", "session": _with_sort_key(self._ledger.get(session))}

    def list(self, *, vendor: str | None = None, status: str | None = None, limit: int = 20) -> Json:
        """The newest `limit`, oldest first."""
        records = self._ledger.all(vendor, status)
        shown = records[max(0, len(records) - limit) :]
        return {
            "ok": True,
            "status": "list",
            "total": len(records),
            "sessions": [_with_sort_key(record) for record in shown],
        }

    def prune(self, *, older_than: Duration = "30d", before: str | None = None, status: str | None = None) -> Json:
        """Remove old records, after putting their answers into the archive."""
        from moorage.sessions.store import pruning

        age = seconds_in(older_than, "--older-than", bare_unit="d")
        cutoff = moment_in(before, "--before") if before else time.time() - age
        removed = pruning.prune(self._ledger, self._archive, cutoff, status)
        counts = {"removed": removed, "remaining": len(self._ledger.all())}
        return {"ok": True, "status": "pruned", **counts, "olderThanMs": None if before else round(age * 1000)}

    @cached_property
    def _runtime(self) -> "Runtime":
        from moorage.sessions.runtime import Runtime

        return Runtime(self._ledger, self._archive, self._tell, self._cancel, _load_archiver)

    def _watched(self, vendor: str | None) -> Iterator[Record]:
        return (record for record in self._ledger.all(vendor) if notifications.is_watched_for(self._home.root, record))

    def _with_watcher(self, sent: Json, *, navigate: bool) -> Json:
        """The prompt is sent, so nothing here makes the send a failure."""
        from moorage.api.receiver_client import why_serve_does_not_watch

        session = sent["sessionId"]
        try:
            sent["watcher"] = self.add_watcher(session, navigate=navigate)["watcher"]
            problem = why_serve_does_not_watch(self._home, session)
        except (MoorageError, OSError) as error:
            problem = f"A notification is not certain: {error}"
        if problem:
            sent["warnings"].append(f"The prompt is sent. {problem}")
        return sent

    def _choose(self, session: str | None, vendor: str | None) -> tuple["Runtime", Record, Sequence[str]]:
        from moorage.sessions.choosing import choose_session
        from moorage.sessions.runtime import Runtime
        from moorage.sessions.vendors import vendor_named

        if session:
            return self._runtime, self._ledger.get(session), ()
        choice = choose_session(self._runtime.browser, self._ledger, vendor_named(vendor or "chatgpt"))
        if choice.own_ledger:
            # With neither a session id nor a prompt, a baseline's turn is not archived.
            return Runtime(choice.own_ledger, _silent, self._tell, self._cancel), choice.record, ()
        return self._runtime, choice.record, choice.among

    def _archive(self, record: Record) -> None:
        from moorage.api.session_archive import archive_turn

        archive_turn(self._home, record)


def _load_archiver() -> None:
    import_module("moorage.api.session_archive")


def _with_sort_key(record: Record) -> Record:
    return {**record, "sortKey": sort_key(record)}
