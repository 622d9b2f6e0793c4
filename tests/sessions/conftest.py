import threading

import pytest

from moorage import Sessions
from moorage.fixtures.browser import find_chromium
from moorage.fixtures.chat_markup import CHATGPT, GEMINI, GROK
from moorage.fixtures.chat_site import ChatSite
from moorage.fixtures.plain_chromium import PlainChromium
from moorage.fixtures.sites import serve_sites
from moorage.sessions.browser.cdp import Browser
from moorage.sessions.store.file import agent_home
from moorage.sessions.store.sessions import SessionStore

MARKUPS = {"chatgpt": CHATGPT, "gemini": GEMINI, "grok": GROK}


@pytest.fixture(scope="session")
def web():
    """The sites of the test that is running, behind one server and so one certificate."""
    current = {}
    with serve_sites(
        {m.host: lambda request, name=name: current[name](request) for name, m in MARKUPS.items()}
    ) as served:
        yield served, current


@pytest.fixture(scope="session")
def chromium(web, tmp_path_factory):
    started = PlainChromium(find_chromium(), tmp_path_factory.mktemp("profile"), web[0])
    yield started
    started.kill()


@pytest.fixture
def sites(web, chromium, monkeypatch, home):
    web[1].update({name: ChatSite(markup) for name, markup in MARKUPS.items()})
    monkeypatch.setenv("CDP_PORT", str(chromium.port))
    yield dict(web[1])
    monkeypatch.setenv("CDP_PORT", str(chromium.port))
    if not Browser().is_running():
        chromium.start()
        return
    for tab in Browser().tabs():
        if tab.url != "about:blank":
            Browser().close_tab(tab.id)


@pytest.fixture
def chatgpt(sites):
    return sites["chatgpt"]


@pytest.fixture
def told():
    return []


@pytest.fixture
def sessions(home, told):
    return Sessions(home, told.append)


@pytest.fixture
def store(home, told):
    return SessionStore(agent_home(), told.append)


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()
