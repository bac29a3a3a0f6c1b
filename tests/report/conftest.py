import pytest


@pytest.fixture
def page(browser):
    """A page that fails its test on any console error, alert, or request that is not for a file."""
    page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
    page.faults = []
    page.on("console", lambda message: message.type == "error" and page.faults.append(message.text))
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("dialog", lambda dialog: (page.faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith("file:") or page.faults.append(request.url))
    yield page
    page.close()
    assert page.faults == []
