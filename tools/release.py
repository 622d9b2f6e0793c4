"""Builds dist/, installs the wheel on the newest Python outside the checkout, uses it, and runs the quick tests on it.

    ./dev release [--git]

With --git, it also installs the last commit with `pip install git+file://…` on this Python, and uses that.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from moorage.fixtures.browser import find_chromium

ROOT = Path(__file__).resolve().parents[1]
NEWEST_PYTHON = "3.15"
_PINS = ROOT / "requirements-dev.txt"
_EXPORT = {
    "id": "herons",
    "title": "Birds",
    "current_node": "m",
    "mapping": {"m": {"message": {"author": {"role": "assistant"}, "content": {"parts": ["**Herons** nest: $x^2$"]}}}},
}


class Installation:
    """An environment of its own, whose commands find no Node.js, no checkout and no data of the user's."""

    def __init__(self, folder: Path, python: str) -> None:
        self.folder = folder
        self.scripts = folder / "environment" / Path(sys.executable).parent.name
        _call("uv", "venv", "--quiet", "--seed", "--python", python, self.scripts.parent)
        self.environment = {
            "PATH": str(self.scripts),
            **dict.fromkeys(("HOME", "USERPROFILE", "MOORAGE_HOME", "BROWSER_AGENT_HOME"), str(folder / "home")),
            **{name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ},
        }

    def install(self, *arguments: str | Path) -> None:
        _call("uv", "pip", "install", "--quiet", "--python", self.scripts.parent, "--constraint", _PINS, *arguments)

    def use_the_core(self) -> None:
        (self.folder / "export.json").write_text(json.dumps([_EXPORT]))
        _expect("import", self._moorage("import", "export.json")["conversations"]["new"] == 1)
        _expect("search", self._moorage("search", "herons")["total"] == 1)
        for format in ("markdown", "html"):
            _expect(f"export as {format}", self._moorage("export", "--format", format, "--out", format)["ok"])
        copied = Path(self._moorage("extension")["path"])
        _expect("extension", _files_in(copied) == _files_in(ROOT / "extension"))
        command = [str(self.scripts / "moorage"), "serve", "--port", "0", "--json"]
        with subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE) as serve:
            try:
                assert serve.stdout
                panel, _, token = json.loads(serve.stdout.readline())["panelUrl"].partition("?token=")
                request = Request(f"{panel}view/chat?chat=herons", headers={"Authorization": f"Bearer {token}"})
                with build_opener(ProxyHandler({})).open(request) as page:
                    _expect("serve", b"<strong>Herons</strong> nest: <math" in page.read())
            finally:
                serve.terminate()

    def use_the_demo(self) -> None:
        # Debian's `chromium` is a shell script, which needs the system's programs.
        system = self.folder / "system"
        system.mkdir()
        for program in Path("/usr/bin").glob("*"):
            if program.name not in ("node", "nodejs", "npm", "npx"):
                (system / program.name).symlink_to(program)
        self.environment |= {"MOORAGE_CHROMIUM": find_chromium(), "PATH": f"{self.scripts}{os.pathsep}{system}"}
        demo = self._moorage("demo", "--exit")
        _expect("demo", demo["report"]["outcome"] == "complete" and demo["search"]["total"] > 0)

    def _moorage(self, *arguments: str) -> Any:
        command = [str(self.scripts / "moorage"), *arguments, "--json"]
        return json.loads(subprocess.check_output(command, cwd=self.folder, env=self.environment))


def build() -> Path:
    """The wheel is built from the source archive, so that leftovers in the checkout cannot get in."""
    dist = ROOT / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    _call("uv", "build", "--quiet", "--no-build-isolation", "--python", sys.executable, "--out-dir", dist)
    return next(dist.glob("*.whl"))


def newest_python() -> str:
    """uv finds or downloads one by its version. Where there is micromamba, conda-forge's is taken instead."""
    prefix = Path(sys.prefix, f"python-{NEWEST_PYTHON}")
    if not shutil.which("micromamba"):
        return NEWEST_PYTHON
    if not (prefix / "conda-meta").exists():
        channel = ("--override-channels", "--channel", "conda-forge")
        _call("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, *channel, f"python={NEWEST_PYTHON}")
    return str(prefix)


def _call(*command: str | Path) -> None:
    if subprocess.call(command, cwd=ROOT):
        sys.exit(f"release: failed: {' '.join(map(str, command))}")


def _expect(step: str, is_right: bool) -> None:
    if not is_right:
        sys.exit(f"release: {step} gave a wrong result")
    print(f"release: {step} works", flush=True)


def _files_in(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--git", action="store_true")
    from_git = parser.parse_args().git
    wheel = build()
    with tempfile.TemporaryDirectory() as folder:
        installed = Installation(Path(folder, "wheel"), newest_python())
        installed.install(wheel)
        installed.use_the_core()
        installed.install(f"{wheel}[demo]")
        installed.use_the_demo()
        installed.install("--requirement", _PINS)
        _call(installed.scripts / "pytest", "-q", "-n", "2", "--dist", "worksteal", "-m", "not browser and not slow")
        if from_git:
            installed = Installation(Path(folder, "git"), sys.executable)
            pip = (installed.scripts / "pip", "install", "--quiet")
            _call(*pip, f"git+{ROOT.as_uri()}")
            installed.use_the_core()
            _call(*pip, f"moorage[demo] @ git+{ROOT.as_uri()}")
            installed.use_the_demo()


if __name__ == "__main__":
    main()
