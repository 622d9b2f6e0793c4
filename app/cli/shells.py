"""Completion in bash and fish. Click's script serves for zsh.

Its script for bash shows no titles, and puts a value on the command line unquoted, though a chat's project may be
named `$(anything)`. That for fish cuts values at a comma.
"""

import os
import re
import shlex

from click.shell_completion import CompletionItem, ShellComplete, add_completion_class

_BASH = """\
%(complete_func)s() {
    local kind value
    COMPREPLY=()
    while IFS=, read -r kind value; do
        case $kind in
            dir) compopt -o dirnames ;;
            file) compopt -o default ;;
            plain) COMPREPLY+=("$value") ;;
        esac
    done < <(env COMP_LINE="${COMP_LINE:0:COMP_POINT}" COMP_WORD="$2" COMP_TYPE="$COMP_TYPE" \\
        %(complete_var)s=bash_complete %(prog_name)s)
}
# Before 4.4, bash has no nosort.
complete -o nosort -F %(complete_func)s %(prog_name)s 2>/dev/null || complete -F %(complete_func)s %(prog_name)s
"""
_FISH = """\
function %(complete_func)s
    for line in (env COMP_LINE=(commandline -cp | string collect) %(complete_var)s=fish_complete %(prog_name)s)
        set -l offer (string split --max 1 , -- $line)
        switch $offer[1]
            case dir
                __fish_complete_directories (commandline -ct)
            case file
                __fish_complete_path (commandline -ct)
            case plain
                printf '%%s\\n' $offer[2]
        end
    end
end
complete --no-files --keep-order --command %(prog_name)s --arguments '(%(complete_func)s)'
"""
# The kinds of completion in which readline lists the offers, and inserts no more than their common start.
_LISTING = {str(ord(kind)) for kind in "?!@"}
_ESCAPES = {"": (r"[^\w@%+=:,./-]", r"\\\g<0>"), '"': (r'[$`"\\!]', r'"\\\g<0>"'), "'": ("'", r"'\\''")}


class _WholeLine(ShellComplete):
    """Splits the line itself, since a shell's words break at `=` and `:`, and keep their quotes."""

    def get_completion_args(self) -> tuple[list[str], str]:
        words, _ = _words(os.environ["COMP_LINE"])
        return words[1:-1], words[-1]


class _Fish(_WholeLine):
    source_template = _FISH

    def format_completion(self, item: CompletionItem) -> str:
        # Fish replaces the whole word, and click completes what follows an option's `=`.
        option = re.match(r"--[\w-]+=|", self.get_completion_args()[1])
        return f"{item.type},{option[0] if option else ''}{item.value}\t{item.help or ''}"


class _Bash(_WholeLine):
    source_template = _BASH

    def complete(self) -> str:
        offers = self.get_completions(*self.get_completion_args())
        if len(offers) > 1 and os.environ["COMP_TYPE"] in _LISTING and all(offer.help for offer in offers):
            return "\n".join(f"{self.format_completion(offer)}  {offer.help}" for offer in offers)
        return "\n".join(map(self.format_completion, offers))

    def format_completion(self, item: CompletionItem) -> str:
        words, open_quote = _words(os.environ["COMP_LINE"])
        typed = re.sub(r"^--[\w-]+=", "", words[-1])
        # Readline replaces only what follows the last colon or open quote.
        replaced = _words(open_quote + os.environ["COMP_WORD"])[0][-1]
        rest = item.value[max(0, len(typed) - len(replaced)) :]
        special, escaped = _ESCAPES[open_quote]
        return f"{item.type},{re.sub(special, escaped, rest)}"


def _words(line: str) -> tuple[list[str], str]:
    """The words, of which the last is being typed and may be empty, and the quote that is still open."""
    for closing in ("", '"', "'"):
        try:
            *words, last = shlex.split(f"{line}\0{closing}")
        except ValueError:
            continue
        return [*words, last.removesuffix("\0")], closing
    raise AssertionError("only one quote can be open")


def register_shells() -> None:
    add_completion_class(_Bash, "bash")
    add_completion_class(_Fish, "fish")
