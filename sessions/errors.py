"""Session errors. Their codes, stages and retry hints are the ones that scripts written for agbrowse handle."""

from moorage.core.errors import MoorageError

_STAGE_AND_HINT = {
    "cdp.unreachable": ("connect", "start-headed"),
    "cdp.target-mismatch": ("target-resolution", "pass-session-or-navigate"),
    "session.target-ambiguous": ("target-resolution", "pass-session"),
    "session.cancelled": ("poll", "poll-or-resume"),
    "session.store-damaged": ("session-store", "repair-store"),
    "session.store-locked": ("session-store", "wait-and-retry"),
    "input.prompt-missing": ("input-preflight", "add-prompt"),
    "input.session-not-found": ("input-preflight", "list-sessions"),
    "input.context-source-missing": ("input-preflight", "add-context-source"),
    "input.invalid": ("input-preflight", "fix-input"),
    "capability.unsupported": ("provider-surface-preflight", "switch-to-chat"),
    "context.over-budget": ("context-preflight", "reduce-files"),
    "provider.runtime-disabled": ("provider-runtime-gate", "enable-or-skip"),
    "provider.model-mismatch": ("provider-select-mode", "model-fallback"),
    "provider.tool-unavailable": ("provider-select-mode", "check-browser"),
    "provider.composer-not-visible": ("composer-prereq", "re-snapshot"),
    "provider.busy": ("composer-prereq", "poll-or-resume"),
    "provider.attachment-preflight": ("attachment-preflight", "inline-only-or-file"),
    "provider.attachment-evidence-missing": ("attachment-verify", "re-upload"),
    "provider.commit-not-verified": ("commit-verify", "re-snapshot"),
    "provider.work-submit-unverified": ("work-submit", "retry-work-send"),
    "provider.work-reattach-unverified": ("work-poll", "reattach-session"),
    "provider.login-required": ("provider-gate", "login"),
    "provider.bot-check": ("provider-gate", "clear-check"),
    "provider.rate-limited": ("provider-gate", "wait-and-retry"),
    "provider.prompt-refused": ("commit-verify", "check-browser"),
    "provider.answer-failed": ("poll", "poll-or-resume"),
    "provider.image-not-saved": ("poll", "poll-or-resume"),
    "provider.stop-not-verified": ("stop", "check-browser"),
    "watcher.already-running": ("watcher-lock", "reuse-existing-watcher-or-remove-stale-lock"),
    "watcher.vendor-mismatch": ("watcher-load-session", "omit-vendor-or-use-session-vendor"),
}


class SessionError(MoorageError):
    def __init__(self, code: str, message: str, **evidence: object) -> None:
        stage, hint = _STAGE_AND_HINT[code]
        super().__init__(code, message, stage=stage, retry_hint=hint)
        self.evidence = evidence
        # The prompt may have reached the site, so sending it again could send it twice.
        self.may_have_sent = False

    def add_that_prompt_may_be_sent(self, session_id: str) -> None:
        """For an error after Send was pressed, whose own advice to try again would get the prompt sent twice."""
        self.may_have_sent = True
        self.evidence["sessionId"] = session_id
        self.message += f" Send was already pressed, so resume session {session_id} instead of sending again."
        self.args = (self.message,)

    def details(self) -> dict[str, object]:
        tried = self.evidence.get("selectorsTried", [])
        return {
            "name": "WebAiError",
            "mutationAllowed": self.may_have_sent,
            "selectorsTried": tried,
            "evidence": self.evidence,
        }
