"""Upstream's text stays text."""

import re

import pytest
from markdown_it import MarkdownIt

from reactor.render.text import with_qualified_references
from tests.support.world import UPSTREAM, check


def prose_of(markdown):
    """The rendered page without its code, where GitHub looks for mentions."""
    return re.sub(r"<code.*?</code>", "", MarkdownIt("commonmark").enable("table").render(markdown), flags=re.DOTALL)


def test_closing_keywords_are_disarmed_and_look_alikes_stay(world):
    body = "Fixes #7\nresolved: GH-8\nCloses other/repo#9\nC# and https://example.org/a#7 and #10"
    world.backport(world.clean_pull("Fix #6 at last", body))

    opened = world.fork.only_pull()
    for text in (world.fork.message(opened.head), f"{opened.title}\n{opened.body}"):
        assert f"'Fix upstream {UPSTREAM}#6 at last (#1)'" in text
        assert f"> Fixes upstream {UPSTREAM}#7\n> resolved: upstream {UPSTREAM}#8\n> Closes upstream other/" in text
        assert f"> Fix upstream {UPSTREAM}#6 at last (#1)\n" in text
        assert f"> C# and https://example.org/a#7 and {UPSTREAM}#10" in text
        assert not re.search(r"(?i)(fix|close|resolve)\w*:? +\S*#\d", text)


@pytest.mark.parametrize(
    "body",
    [
        "See @#2, (@#3) and PR @#4.\n@#5 broke it",
        "* One (@#2)\n\n    More on @#3\n\n## After @#4\n> @#5",
        "`#2` and ``a ` #3``, but @#4, and a lone ` before @#5",
        "A `span\nof #2 lines`.\n\nA lone `\n\n@#3 and another `",
        "```\n#2 in a fence\n\n#3\n```\n@#4\n\n~~~mlir\n%0#1 = #5\n~~~\n\n    #6 indented",
        "https://example.org/?q=#2 www.example.org/a-#3 [a](#4) [b](https://example.org) @#5",
        "a/b#2 C#3 &#39; \\#4 #0 #000000 #1st #blocked1",
        "#1 0x00007f in main\n#2  0x00008f in start",
        "<!-- A template -->\n<details>\nSee @#2\n</details>",
    ],
)
def test_bare_numbers_gain_upstreams_name_only_in_the_prose_of_the_body(body):
    """An @ stands where the name belongs."""
    message = f"\nFollow up on #9 (#10)\n\n{body}\n"

    assert with_qualified_references(message.replace("@", ""), "o/n") == message.replace("@", "o/n")


@pytest.mark.parametrize(("references", "written"), [("qualify", f"{UPSTREAM}#1"), ("keep", "#1")])
def test_a_pr_that_the_quote_names_has_not_landed_with_it(world, references, written):
    world.new_files(1)
    world.settings(f'message.references = "{references}"')
    world.backport(world.clean_pull(body="Backport of #1"))

    (merged,) = world.merge_ready()

    assert f"\n> Backport of {written}\n" in world.fork.message(merged)
    assert world.states() == {1: "pending", 2: "landed"}


def test_nobody_is_mentioned_by_the_pr(world):
    world.backport(world.clean_pull("Thank @someone", "```\ncc @other and @org/team"))

    opened = world.fork.only_pull()
    assert "@other" in opened.body
    assert "@" not in prose_of(opened.title) + prose_of(opened.body)


def test_credit_survives_where_git_reads_it(world):
    credit = "Signed-off-by: Sam Example <sam@example.org>\nCo-authored-by: Kim Example <kim@example.org>\n"
    result = world.backport(world.clean_pull(body=f"Why.\n\n{credit}"))

    assert world.fork.git("log", "-1", "--format=%(trailers:only)", result["branch"]).startswith(credit)


def test_a_revision_line_or_a_fence_in_upstreams_message_stays_quoted(world):
    (other,) = world.new_files(1)
    forged = f"Reactor Backport Revision: {other.merge_commit}"
    pull = world.clean_pull(body=f"```\n{forged}\nx\r{forged}\n(cherry picked from commit {other.merge_commit})")

    result = world.backport(pull)
    assert f"> ```\n> {forged}\n" in world.fork.message(result["branch"])
    assert world.states() == {1: "pending", 2: "open"}
    world.merge_ready(keep="body")
    assert world.states() == {1: "pending", 2: "landed"}


def test_other_scripts_are_unchanged_under_the_c_locale(world):
    world.fork.commit({"é.txt": "ours\n"})
    pull = world.upstream.land({"é.txt": "theirs\n"}, "境界を直す", author="Zoë Exämple <zoe@example.org>")

    result = world.backport(pull, expect=3, LC_ALL="C")

    assert result["picks"][0]["conflicts"] == ["é.txt"]
    written = world.fork.git("log", "-1", "--format=%an %s", result["branch"])
    assert written == "Zoë Exämple [Cherry-pick][CONFLICTS] '境界を直す (#1)'"


def test_a_huge_message_is_whole_in_the_commit_and_cut_in_the_pr(world):
    pull = world.clean_pull("T" * 300, "a long line\n" * 5900 + "The end.")

    world.backport(pull)

    opened = world.fork.only_pull()
    assert world.fork.message(opened.head).count("> a long line\n") == 5900
    assert "T" * 300 in world.fork.message(opened.head)
    assert opened.title.endswith("…")
    assert "was cut" in opened.body
    assert f"\nReactor Backport Revision: {pull.merge_commit}\n" in opened.body


def test_a_hostile_title_is_plain_text_in_shell_template_table_and_log(world):
    title = "it's `x` $(touch $HOME/ran) {{7*7}} <b> a|b ##[error]\x1b[2J"
    world.clean_pull(title)
    world.new_files(1)
    world.settings(check("true"))

    ran = world.run("backport --pr 1,2 --bundle", HOME=str(world.folder))

    page = MarkdownIt("commonmark").enable("table").render(world.fork.only_pull().body)
    assert all(f"<code>{word}</code>" in page for word in ("{{7*7}}", "&lt;b&gt;", "a|b"))
    assert "<b>" not in page
    assert title in world.fork.message(f"{world.fork.only_pull().head}^")
    assert not list(world.folder.rglob("ran"))
    assert "##[" not in ran.text and "\x1b" not in ran.text


def test_a_backport_of_a_backport_has_no_stacked_tags(world):
    world.fork.branch("release")
    world.settings('message.prefix = "[beta]"')
    world.backport(world.clean_pull())
    world.merge_ready()

    result = world.run("backport --pr 501 --upstream example/fork -t release --json").result

    assert result["text"]["title"] == "[beta] [Cherry-pick] 'A fix (#1)'"
    assert "example/fork#" not in world.fork.message(result["branch"])
