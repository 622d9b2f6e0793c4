import threading

import pytest
from playwright.sync_api import sync_playwright

from moorage.fixtures.chatgpt import SyntheticChatGPT
from moorage.fixtures.sites import serve_sites
from support.commands import PATIENCE, wait_until
from support.extension_user import User


@pytest.fixture
def site():
    return SyntheticChatGPT([])


@pytest.fixture
def add(site):
    def add_chats(*chats):
        site.chats |= {chat.id: chat for chat in chats}
        return chats

    return add_chats


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def shared_user(playwright, tmp_path_factory):
    """Starting Chromium costs more than most tests do. Gives the user, and the handlers that answer for each host."""
    handlers = SyntheticChatGPT([]).hosts()
    with serve_sites(dict.fromkeys(handlers, lambda request: handlers[request.host](request))) as sites:
        person = User(playwright, tmp_path_factory.mktemp("shared"), sites, None, has_granted_hosts=True)
        person.wipe()
        yield person, handlers
        person.chromium.kill()


@pytest.fixture
def user(playwright, tmp_path, site, home, request):
    fresh = request.node.get_closest_marker("fresh_install")
    if request.node.get_closest_marker("shared_browser") and not fresh:
        person, handlers = request.getfixturevalue("shared_user")
        handlers |= site.hosts()
        person.home, person.log = home, []
        person.open_tabs()
        yield person
        person.wipe()
    else:
        with serve_sites(site.hosts()) as sites:
            person = User(playwright, tmp_path, sites, home, has_granted_hosts=not fresh)
            yield person
            person.chromium.kill()
    assert not [line for line in person.log if line.startswith("uncaught")]


class Hold:
    """Holds back the site's answer to the next request for one chat. For that, the site has no batch route."""

    def __init__(self, site, chat):
        self._reached, self._released = threading.Event(), threading.Event()
        self._chat = chat
        site.traps.batch.gives = 404
        site.on_request = self._on_request

    def wait(self):
        wait_until(self.is_reached, f"the read of {self._chat.title}")

    def is_reached(self):
        return self._reached.is_set()

    def release(self):
        self._released.set()

    def _on_request(self, request):
        if request.path.endswith(self._chat.id) and not self._reached.is_set():
            self._reached.set()
            self._released.wait(PATIENCE)


@pytest.fixture
def hold(site):
    holds = []

    def hold_at(chat):
        holds.append(Hold(site, chat))
        return holds[-1]

    yield hold_at
    for one in holds:
        one.release()
