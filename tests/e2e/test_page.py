"""The status page, in a real browser."""

import itertools
import re
import shlex
from datetime import UTC, datetime

import pytest
from playwright.sync_api import sync_playwright

from tests.support import hosted
from tests.support.ledgers import ForkPair
from tests.support.world import World, lines, program

HOSTILE = "</td><script>document.title='owned'</script><img src=x onerror=alert(0)> {{7*7}}"
pytestmark = pytest.mark.xdist_group("browser")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
REASON = "It has to wait. " * 30 + "The end."
DAY = 86400
DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 375, "height": 700}


@pytest.fixture(scope="module")
def tabs():
    """Two tabs of one browser, which all the tests share: a new tab costs a process."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium", "google-chrome"), args=OFFLINE)
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
        yield context.new_page(), context.new_page()


@pytest.fixture(scope="module")
def behind(tmp_path_factory):
    """A fork with something of each kind to show, which the tests only read."""
    world = World(tmp_path_factory.mktemp("page"), {"a.txt": lines(), "b.txt": lines()})
    upstream, fork = world.upstream, world.fork
    fork.branch("release")
    fork.commit({"a.txt": lines(l5="the fork's"), "b.txt": lines(l5="the fork's")}, "Tune the fork")
    upstream.land({"a.txt": lines(l5="first"), "b.txt": lines(l5="first")}, "Conflict twice")
    upstream.land({"a.txt": lines(l5="second")}, "Build on #1")
    upstream.land({"vendor/amd/x.txt": "x\n"}, HOSTILE)
    taken = upstream.land({"taken.txt": "bug\n"}, "Bring a bug")
    upstream.land({"taken.txt": "mended\n"}, "Mend it", "Follow-up to #4")
    regretted = upstream.land({"regret.txt": "x\n"}, "Try something")
    upstream.land({"regret.txt": None}, "Take that back", f"This reverts commit {regretted.merge_commit}.")
    deferred = upstream.land({"test/vendor/amd/y.txt": "y\n"}, "Serve the main loop")
    upstream.land({"vendor/amd2/z.txt": "z\n"}, "Add a neighbour")
    world.without_pr = upstream.commit({"vendor/amd/w.txt": "w\n"}, "Push directly")
    fork.commit({"taken.txt": "bug\n"}, f"Pick\n\n(cherry picked from commit {taken.merge_commit})")
    world.run(f"defer --pr {deferred.number} --reason '{REASON}'")
    world.merge_ready()
    world.run("status --html ../page.html")
    yield world
    world.github.close()


@pytest.fixture
def visit(tabs):
    """Loads an address afresh, in the first tab or in the second. The page may log nothing."""
    errors = []

    def note(event):
        errors.append(event)

    def load(address, tab=0):
        page = tabs[tab]
        page.goto("about:blank")
        page.set_viewport_size(DESKTOP)
        page.emulate_media(color_scheme="light")
        page.goto(address if isinstance(address, str) else address.as_uri())
        return page

    context = tabs[0].context
    for event in ("weberror", "console"):
        context.on(event, note)
    yield load
    for event in ("weberror", "console"):
        context.remove_listener(event, note)
    assert not errors


@pytest.fixture
def page(behind, visit):
    return visit(behind.folder / "page.html")


def shown(page):
    return page.locator(".ledger tbody tr:visible td:first-child").all_inner_texts()


def found(page, search):
    page.fill("[name=search]", search)
    return shown(page)


def opened(page, number):
    row = page.locator(f"tr[data-pr='{number}']")
    row.locator("summary").click()
    return row.inner_text()


def is_in_view(page, selector):
    box = page.locator(selector).first.bounding_box()
    return 0 <= box["y"] <= page.viewport_size["height"] - 20


def test_upstreams_text_stays_text_and_nothing_is_loaded(page):
    requests = []

    def note(request):
        requests.append(request.url)

    page.on("request", note)
    page.reload()
    page.remove_listener("request", note)

    assert HOSTILE in page.inner_text(".ledger") and HOSTILE in page.inner_text(".clean-picks")
    assert (page.locator("script").count(), page.locator("img").count(), len(requests)) == (1, 0, 1)


def test_it_opens_on_what_to_do_next(page, behind):
    assert all(is_in_view(page, panel) for panel in (".blockers", ".follow-ups", ".clean-picks"))
    assert "#1 Conflict twice\nHolds up 1" in page.inner_text(".blockers")
    assert "#5 Mend it\nFollows up #4" in page.inner_text(".follow-ups")
    page.click(".follow-ups .copy-command")
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "reactor backport --pr 5 -t main --with-deps"
    page.click("text=List the clean picks")
    assert shown(page) == [behind.without_pr[:10], "#9", "#5", "#3"]


def test_a_view_survives_a_reload_a_shared_link_and_going_back(page, visit):
    everything = shown(page)
    page.select_option("[name=forecast]", "conflict")
    page.locator("[name=search]").press_sequentially("twice")

    page.reload()
    assert shown(page) == shown(visit(page.url, tab=1)) == ["#1"]
    page.go_back()
    assert (shown(page), page.input_value("[name=search]")) == (["#2", "#1"], "")
    page.go_back()
    assert shown(page) == everything


def test_a_row_can_be_linked_to(page, visit):
    opened(page, 1)
    page.click(".permalink:visible")

    other = visit(page.url, tab=1)

    assert other.locator("tr:has(details[open])").get_attribute("data-pr") == "1"
    assert is_in_view(other, "tr[data-pr='1']")


def test_a_path_finds_what_the_command_line_finds_with_one_command_for_all(page, behind):
    entries = behind.status("--state pending --path vendor/amd")["entries"]
    assert [entry["pr"] for entry in entries] == [3, None]

    assert found(page, "vendor/amd") == [behind.without_pr[:10], "#3"]

    command = page.inner_text(".together code").removeprefix("reactor ")
    picks = behind.run(f"{command} --dry-run --json").result["picks"]
    assert [pick["sha"] for pick in picks] == [entry["sha"] for entry in entries]


def test_a_search_puts_the_named_pr_first_and_skips_hashes_and_commands(page, behind):
    everything = shown(page)
    for search in ("1", "#1", "https://github.com/triton-lang/triton/pull/1/files"):
        assert found(page, search) == ["#1", "#2"]
    assert found(page, "9, #3") == ["#9", "#3"]
    assert found(page, "main") == ["#8"]
    assert found(page, behind.without_pr[:8]) == [behind.without_pr[:10]]
    assert found(page, behind.without_pr[10:20]) == found(page, "backport") == []
    page.click("text=Clear filters")
    assert shown(page) == everything


def test_an_open_row_tells_all_that_is_known(page):
    first, second, deferred = opened(page, 1), opened(page, 2), opened(page, 8)

    assert re.findall(r"(\w\.txt)\nBoth sides.*the fork's own change.*Tune the fork", first) == ["a.txt", "b.txt"]
    assert "Holds up 1\n#2" in first
    assert "Needs\n#1 Conflict twice pending" in second
    assert "Evidence\ndecision" in deferred and REASON in deferred
    page.click(".hot:has-text('b.txt')")
    assert shown(page) == ["#1"]
    page.click(".copy:visible")
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "reactor backport --pr 1 -t main --with-deps"


def test_a_pick_that_upstream_reverted_is_not_offered_as_clean(page):
    row = page.locator("tr[data-pr='6']")
    assert "reverted upstream\nby #7" in row.inner_text() and not row.locator(".clean").count()

    page.select_option("[name=forecast]", "clean")

    assert "#6" in shown(page) and "#6" in page.inner_text(".together p")
    assert "--pr 3,5,9 " in page.inner_text(".together code")


def test_a_filtered_page_says_so_and_its_commands_repeat_the_source(behind, visit):
    (behind.folder / "my settings.toml").write_text("")
    source = "--upstream triton-lang/triton --upstream-branch main --config '../my settings.toml' --remote origin"
    behind.run(f"status --path vendor/ --state pending --html ../narrow.html {source}")

    page = visit(behind.folder / "narrow.html")

    assert "written with --state pending --path vendor/, and lists 3 commits" in page.inner_text(".notice")
    assert "9 commits wait" in page.inner_text("h2") and "1 landed not listed" in page.inner_text(".tiles")
    assert all("among the listed commits" in page.inner_text(panel) for panel in (".blockers", ".follow-ups"))
    page.select_option("[name=state]", "pending")
    commands = page.locator(".command code").all_text_contents()
    assert len(commands) == 5 and all(shlex.split(command)[-8:] == shlex.split(source) for command in commands)


def test_a_newcomer_gets_the_date_and_every_term(page):
    assert page.inner_text("time")[:4] == str(datetime.now(UTC).year)
    page.click("text=What the terms mean")
    terms = set(page.locator(".glossary dt:visible").all_inner_texts())
    used = {*page.locator("[name=state] option").all_inner_texts()[1:], *page.locator("dfn").all_inner_texts()}
    assert used == {"pending", "landed", "deferred", "frontier"} and used <= terms


def test_on_a_phone_it_fits_and_a_tap_brings_the_results_into_view(page):
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size(PHONE)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    assert not is_in_view(page, ".ledger")

    page.click("text=List the blockers")

    assert shown(page) == ["#1"] and is_in_view(page, "tbody tr:visible")
    opened(page, 1)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_keyboard_filters_opens_a_row_and_clears(page):
    page.focus("button[data-state=deferred]")
    for key in ("Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert shown(page) == ["#8"] and REASON in page.inner_text(".ledger")

    page.locator(".clear").press("Enter")

    assert len(shown(page)) == 10


def test_two_targets_each_have_a_view_of_their_own(behind, visit):
    behind.run("status -t main -t release --html ../both.html")
    page = visit(behind.folder / "both.html")
    assert page.inner_text("h2:visible").startswith("main keeps pace with upstream, but 9 commits wait")

    page.click("nav a:has-text('release')")
    page.fill("[name=search]:visible", "bug")
    page.reload()

    assert page.inner_text("h2:visible").startswith("release keeps pace with upstream, but 10 commits wait")
    assert shown(page) == ["#4"] and "pending" in page.inner_text("tbody tr:visible")


def test_a_long_table_grows_on_request_and_for_a_linked_row(tmp_path, visit):
    pair = ForkPair(tmp_path)
    pair.upstream.commits([({}, f"Nothing (#{number})") for number in range(1, 411)])
    shas = pair.upstream.git("rev-list", f"{pair.root}..main").split()
    pair.fork.commit({}, "Never\n\n" + "\n".join(f"Reactor WontPort Revision: {sha}" for sha in shas))
    (tmp_path / "page.html").write_text(pair.page(states=["wont-port"]))

    page = visit(tmp_path / "page.html")

    assert is_in_view(visit(f"{page.url}#row=1", tab=1), "tr[data-pr='1']")
    assert (len(shown(page)), page.inner_text("output")) == (400, "410 of 410 commits")
    page.click("text=Show the other 10")
    assert shown(page)[-1] == "#1"


def test_the_chart_falls_where_the_fork_merged(tmp_path, visit, monkeypatch):
    pair = ForkPair(tmp_path)
    start = next(hosted.clock)
    monkeypatch.setattr(hosted, "clock", itertools.count(start + 10 * DAY, 10 * DAY))
    pair.upstream.commits([({f"f{number}.txt": "x\n"}, f"Add f{number}") for number in range(20)])
    merged = pair.upstream.git("rev-parse", "main~3")
    pair.fork.git("fetch", "-q", pair.upstream.path, "main")
    monkeypatch.setattr(hosted, "clock", iter([start + DAY, start + 199 * DAY]))
    pair.fork.commit({"own.txt": "x\n"})
    pair.fork.commit({f"f{number}.txt": "x\n" for number in range(17)}, "Merge upstream", merging=merged)
    (tmp_path / "page.html").write_text(pair.page())

    page = visit(tmp_path / "page.html")

    points = [tuple(map(float, point.split(","))) for point in page.get_attribute("polyline", "points").split()]
    waiting_on_day = {round(10 + 1.9 * x): round(19 * (1 - y / 100)) for x, y in points}
    assert [waiting_on_day[day] for day in (15, 105, 198, 199, 200)] == [1, 10, 19, 2, 3]
    assert "Catching up" in page.inner_text(".trend") and "to 3." in page.inner_text(".trend")


def test_the_commands_for_a_blocker_do_what_they_say(page, behind):
    def dry_run(selector, expect):
        command = page.text_content(selector).removeprefix("reactor ")
        return behind.run(f"{command} --dry-run --json".replace(" --pause", ""), expect).json

    (catch_up,) = dry_run(".blockers code:has-text('cherrypick')", expect=3)["results"]
    decisions = dry_run("tr[data-pr='1'] code:has-text('defer')", expect=0)["decisions"]

    assert [(pick["pr"], pick["outcome"]) for pick in catch_up["picks"][:2]] == [(1, "conflict"), (2, "blocked")]
    assert [decision["pr"] for decision in decisions] == [1, 2]


def test_a_page_of_the_pending_commits_names_the_missing_fix_among_them(behind, visit):
    behind.run("status --state pending --html ../pending.html")

    assert "1 missing follow-up" in visit(behind.folder / "pending.html").inner_text(".follow-ups h4")


def test_a_state_chip_keeps_the_search(page):
    found(page, "vendor/amd")
    page.click(".tiles [data-state=pending]")
    assert (page.input_value("[name=search]"), len(shown(page))) == ("vendor/amd", 2)

    page.click(".tiles [data-state=pending]")
    assert (page.input_value("[name=search]"), page.input_value("[name=state]")) == ("vendor/amd", "")


def test_the_blockers_panel_has_the_command_for_the_largest(page):
    assert page.inner_text(".blockers .command code").startswith("reactor resolve --pr 1 -t main")


@pytest.mark.parametrize(
    ("search", "rows"),
    [
        ("Bring a bug (#4)", ["#4"]),
        ("PR #5", ["#5"]),
        ("pr 5", ["#5"]),
        ("./test", ["#8"]),
        ("*/amd2/*.txt", ["#9"]),
        ("y.*", ["#8"]),
        ("*.py", []),
        ("a/[b(", []),
    ],
)
def test_a_search_as_people_type_it(page, search, rows):
    assert found(page, search) == rows


def test_a_link_to_no_row_says_so(page, visit):
    assert page.is_hidden(".no-row")
    assert "no row for 999" in visit(f"{page.url}#row=999", tab=1).inner_text(".no-row")


def test_the_search_is_two_keys_away_and_a_phone_shows_each_command_whole(page):
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.name") == "search"

    page.set_viewport_size(PHONE)
    cut = "code => { const box = code.getBoundingClientRect(); return code.scrollWidth > box.width + 1 }"
    assert {code.evaluate(cut) for code in page.locator(".steps .command code").all()} == {False}


def test_where_all_is_under_review_the_page_names_the_prs(world, visit):
    world.backport(world.clean_pull())
    listing = world.run("status --html ../page.html").out

    assert f"Review this PR: #{world.fork.only_pull().number}." in listing
    assert visit(world.folder / "page.html").get_attribute(".pulls a", "href").endswith("/pull/501")


def test_a_pick_that_lacks_a_name_is_not_offered_as_clean(tmp_path, visit):
    pair = ForkPair(tmp_path)
    pair.land({"util.py": "def fresh_helper():\n    return 1\n"})
    pair.land({"user.py": "from util import fresh_helper\nfresh_helper()\n"})
    (tmp_path / "page.html").write_text(pair.page())

    page = visit(tmp_path / "page.html")

    assert "1 clean pick" in page.inner_text(".clean-picks h4")
    assert "fresh_helper" in (row := opened(page, 2)) and "--pr 1,2" in row


def test_of_a_change_its_revert_and_its_reland_only_the_reland_is_offered(tmp_path, visit):
    pair = ForkPair(tmp_path)
    pair.land({"feature.txt": "feature\n"}, "Add the feature")
    pair.land({"feature.txt": None}, 'Revert "Add the feature (#1)"')
    pair.land({"feature.txt": "feature\n"}, 'Reland "Add the feature"')
    (tmp_path / "page.html").write_text(pair.page())

    page = visit(tmp_path / "page.html")

    assert "--pr 3 " in page.inner_text(".clean-picks code")
    assert "relanded as #3" in (row := opened(page, 1)) and "--pr 3 " in row
    page.select_option("select:has([value=upstream-reverted])", "upstream-reverted")
    assert page.locator("tr[data-pr]:visible").evaluate_all("rows => rows.map(row => row.dataset.pr)") == ["2", "1"]


def test_a_reland_that_the_fork_has_refused_is_not_offered(tmp_path, visit):
    pair = ForkPair(tmp_path)
    pair.land({"feature.txt": "feature\n"}, "Add the feature")
    pair.land({"feature.txt": None}, 'Revert "Add the feature (#1)"')
    reland = pair.land({"feature.txt": "feature\n"}, 'Reland "Add the feature"')
    pair.fork.commit({}, f"Refuse it\n\nReactor WontPort Revision: {reland}")
    (tmp_path / "page.html").write_text(pair.page())

    row = opened(visit(tmp_path / "page.html"), 1)

    assert "relanded as #3" in row and "reactor backport" not in row
