import threading

import pytest

from moorage import Sessions
from moorage.fixtures.browser import find_chromium
from moorage.fixtures.chat_markup import CHATGPT, GEMINI_CURRENT, GROK
from moorage.fixtures.chat_site import ChatSite
from moorage.fixtures.chatgpt_markup import CHATGPT_REBUILT
from moorage.fixtures.chatgpt_whole import WholeChatGPT
from moorage.fixtures.plain_chromium import PlainChromium
from moorage.fixtures.sites import serve_sites
from moorage.sessions.browser.cdp import Browser
from moorage.sessions.store.file import agent_home
from moorage.sessions.store.sessions import SessionStore
from moorage.sessions.vendors import VENDORS

MARKUPS = {"chatgpt": CHATGPT_REBUILT, "gemini": GEMINI_CURRENT, "grok": GROK}
# A tab costs mostly the start of its process and the drawing of the tab strip. Hidden tabs are still throttled, and
# test_across_processes.py also runs Chromium without these flags.
CHEAP_TABS = ["--renderer-process-limit=1", "--disable-site-isolation-trials", "--kiosk"]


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
    started = PlainChromium(find_chromium(), tmp_path_factory.mktemp("profile"), web[0], flags=CHEAP_TABS)
    yield started
    started.kill()


@pytest.fixture
def sites(web, chromium, monkeypatch, home):
    """Today's three sites, by vendor. They answer at once, unless a test gives them a script."""
    for name, markup in MARKUPS.items():
        web[1][name] = WholeChatGPT(markup=markup) if name == "chatgpt" else ChatSite(markup)
        web[1][name].script = lambda _: iter(())
        # These pages never show an end marker early. test_ending.py has the real waiting times.
        monkeypatch.setitem(vars(VENDORS[name]), "settle_seconds", 0.05)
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


@pytest.fixture(params=[CHATGPT, CHATGPT_REBUILT], ids=["old page", "new page"])
def either_page(request, chatgpt):
    chatgpt.markup = request.param
    return chatgpt


@pytest.fixture
def old_page(chatgpt):
    chatgpt.markup = CHATGPT
    return chatgpt


@pytest.fixture
def page_only(chatgpt):
    """The routes for reading have moved, so that only the page can give an answer."""
    chatgpt.routes.reads_fail_with = 404
    return chatgpt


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


@pytest.fixture
def dead_copy_button(sites, monkeypatch):
    monkeypatch.setattr("moorage.sessions.browser.answer_text._SECONDS_FOR_COPY", 0)
    for site in sites.values():
        site.traps.copy_button_dead = True
