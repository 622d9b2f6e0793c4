"""Fixtures for the tests of pages."""

import pytest
from playwright.sync_api import expect, sync_playwright

from moorage.fixtures.browser import launch
from support.commands import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with sync_playwright() as playwright, launch(playwright, tmp_path_factory.mktemp("profile")) as context:
        context.set_default_timeout(PATIENCE * 1000)
        yield context


@pytest.fixture
def page(browser, receiver):
    """The open panel. A script error or a breach of its policy fails the test."""
    page, complaints = browser.new_page(), []
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and complaints.append(message.text))
    page.goto(receiver.panel_url)
    yield page
    page.close()
    assert complaints == []
