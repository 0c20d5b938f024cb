"""The status page, in a real browser."""

from playwright.sync_api import sync_playwright

from tests.support.world import program

HOSTILE = "</td><script>document.title='owned'</script><img src=x onerror=alert(1)> {{7*7}}"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


def test_the_page_searches_filters_copies_and_shows_text_as_text(world):
    world.conflicting_pull()
    world.upstream.land({"new.txt": "x\n"}, HOSTILE)
    world.backport(*world.new_files(1))
    world.merge_ready()
    world.run("status --html ../page.html")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium", "google-chrome"), args=OFFLINE)
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((world.folder / "page.html").as_uri())

        def shown():
            return page.locator(".ledger tbody tr:visible td:first-child").all_inner_texts()

        assert shown() == ["#3", "#2", "#1"]
        assert HOSTILE in page.inner_text(".ledger") and page.title() != "owned" and len(requests) == 1
        page.fill("[name=search]", "SCRIPT")
        assert shown() == ["#2"]
        page.click("button[data-state=landed]")
        assert shown() == ["#3"]
        page.click(".hot")
        assert shown() == ["#1"]
        page.click(".copy:visible")
        page.wait_for_selector("text=Copied")
        assert page.evaluate("navigator.clipboard.readText()") == "reactor backport --pr 1 -t main --with-deps"

        backgrounds = set()
        for scheme, width in (("light", 1400), ("dark", 375)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2
