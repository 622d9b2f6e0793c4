"""Sends the prompts of `--follow-up`, each once the answer before it is complete."""

from collections.abc import Callable, Sequence

from moorage.core.errors import MoorageError
from moorage.core.times import iso_time
from moorage.sessions.agbrowse import FollowUp, Result
from moorage.sessions.errors import SessionError
from moorage.sessions.store.sessions import SessionStore


def send_in_turn(
    store: SessionStore, first: Result, prompts: Sequence[str], query: Callable[[int, str], Result]
) -> Result:
    """Returns the last result there is, with agbrowse's report of the follow-ups.

    `query` is given the index of a prompt and the session to follow up.
    """
    latest, warnings = first, list(first["warnings"])
    turns: list[FollowUp] = []
    for index, prompt in enumerate(prompts):
        if not latest["ok"]:
            break
        try:
            latest = query(index, latest["sessionId"] or "")
        except MoorageError as error:
            # Raising would lose the answers so far.
            latest = latest | {"ok": False, "error": error.message}
            named = error.evidence.get("sessionId") if isinstance(error, SessionError) else None
            session_id, answer, problems = str(named) if named else None, None, [error.message]
        else:
            session_id, answer, problems = latest["sessionId"], latest.get("answerText"), latest["warnings"]
        session = store.get(session_id) if session_id else None
        warnings += problems
        turns.append(
            {
                "index": index,
                "sessionId": session_id,
                "prompt": prompt,
                "answer": answer,
                "status": "complete" if latest["ok"] else "failed",
                "warnings": problems,
                "sentAt": iso_time(session.created_at if session else None),
                "completedAt": iso_time(session.completed_at if session else None),
            }
        )
    if len(turns) < len(prompts):
        warnings.append(f"{len(prompts) - len(turns)} of the {len(prompts)} follow-ups were not sent.")
    return latest | {
        "warnings": warnings,
        "turns": turns,
        "followUpCount": len(turns),
        "finalStatus": "complete" if latest["ok"] else "partial",
        "firstSessionId": first["sessionId"],
    }
