import os
import shutil
import zipfile
from pathlib import Path

import pytest

RELEASED = Path(__file__).parent


@pytest.fixture(params=sorted(path.name for path in RELEASED.glob("format-*")))
def stored(request, home):
    """A home and a session store as a release left them. Gives the folder that they were copied from."""
    folder = RELEASED / request.param
    with zipfile.ZipFile(folder / "home.zip") as archive:
        archive.extractall(home)
    agent = Path(os.environ["BROWSER_AGENT_HOME"])
    agent.mkdir()
    shutil.copy(folder / "web-ai-sessions.json", agent)
    return folder
