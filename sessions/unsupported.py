"""The flags and commands of `agbrowse web-ai` that moorage lacks, each with what to do instead."""

_FLAGS = {
    ("family",): "Choose the version once in the site's own picker. moorage leaves it as it is.",
    ("follow-up",): "Use `query`, which waits for each answer.",
    ("thinking-time",): "Use --effort.",
    ("tool", "auto-tools"): "Use --web-search, --research deep or --output-image.",
    ("plugin",): "Switch the plugin on in the tab, and then send with --reuse-tab.",
    ("normalize-surface",): "Switch the tab from Work to Chat yourself.",
    ("require-source-audit", "source-audit-ratio", "source-audit-scope", "source-audit-date"): (
        "Check the `citations` in the JSON result."
    ),
    ("require-file-artifacts", "output-zip", "output-dir", "multi-zip"): (
        "Download the files in the tab, or copy the chat with the browser extension."
    ),
    ("context-transform", "context-refresh"): "Run Repomix yourself, and attach its output with --file.",
    ("max-upload-file-size", "attachment-upload-timeout-ms"): "Leave it out. The limits are fixed.",
    ("diagnostics", "trace-dir", "probe", "control-summary"): "Run `moorage doctor`.",
    ("policy", "unsafe-allow"): "Leave it out. moorage has no action policy, so check the arguments in your script.",
}
_COMMANDS = {
    ("doctor", "snapshot", "eval", "claim-audit"): "Run `moorage doctor`.",
    ("mcp-server",): "Run `moorage mcp --allow-send`.",
    ("project-sources",): "Add the files to the project on the site, and send to it with --url.",
    ("code", "code-extract"): "Use `query`, and download the files in the tab.",
}
INSTEAD_OF_FLAG = {name: advice for names, advice in _FLAGS.items() for name in names}
INSTEAD_OF_COMMAND = {name: advice for names, advice in _COMMANDS.items() for name in names}
INSTEAD_OF_ARCHIVING = "moorage supports only --archive never. You can archive the chat on the site."
