"""`resolver.model`, against a scripted server."""

import os
import sys

import pytest
from msgspec.structs import replace

from reactor.errors import UsageError
from reactor.model import no_progress
from reactor.redaction import keep_secret
from reactor.resolve.providers import Api, find_endpoint
from reactor.resolve.resolvers import check_model, configured_resolvers
from reactor.settings.schema import ResolverSettings
from tests.support.model_server import KEY, ModelServer, Reply, call, finish
from tests.support.resolver_task import Picking

PROVIDERS = ("anthropic", "openai", "openai-responses")
RESOLVE = call("resolve_conflict", path="a.py", number=1, text="size = 6")


@pytest.fixture
def server(monkeypatch):
    server = ModelServer()
    for provider in ("ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
    yield server
    server.close()


@pytest.fixture(scope="module")
def picking(tmp_path_factory):
    base = {
        "a.py": "top\nsize = 1\nend\n",
        "lib/user.py": "use(size)\n",
        "dos.txt": "one\r\ntwo\r\n",
        "link": ("120000", "/etc/hostname"),
        ".github/ci.yml": "on: push\n",
    }
    folder = tmp_path_factory.mktemp("model")
    return Picking(folder, base, {"a.py": "top\nsize = 2\nend\n"}, {"a.py": "top\nsize = 3\nend\n"})


def resolver(picking, server, provider="openai", **settings):
    (model,) = configured_resolvers(
        picking.fork, ResolverSettings(**server.settings(provider), **settings), no_progress
    )
    return model


def ask(picking, server, provider="openai", **settings):
    return resolver(picking, server, provider, **settings).resolve(picking.picker, picking.task)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_model_reads_searches_and_edits_the_tree(picking, server, provider):
    server.will(
        call("read_file", path="a.py") + call("search", text="size", folder="lib") + call("list_files"),
        RESOLVE + call("edit_file", path="lib/user.py", old_text="size", new_text="size + 1"),
        finish("unsure", files={"a.py": "Both sides scale it.", "lib/user.py": "It counts from 0."}),
    )

    answer = ask(picking, server, provider)

    assert picking.files(answer) == {"a.py": "top\nsize = 6\nend\n", "lib/user.py": "use(size + 1)\n"}
    assert [each.reason for each in answer.resolutions] == ["Both sides scale it.", "It counts from 0."]
    assert (answer.confidence, answer.complaint) == ("unsure", None)
    assert answer.usage.startswith(f"{provider}:scripted: 3 requests, 360 tokens, ")
    assert "A fix (#1)" in server.requests[0].text
    read, found, listed = server.requests[1].tool_results
    assert "4\t||||||| base\n5\tsize = 1\n" in read
    assert (found, listed) == ("lib/user.py:1:use(size)", ".github/\na.py\ndos.txt\nlib/\nlink")


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply(refuses=True), "resolver.model refused"),
        (Reply(status=429), "rate limit"),
        (Reply(text="I like trains."), "no usable answer"),
        (Reply(raw=b"<html>"), "no usable answer"),
    ],
)
def test_a_failure_leaves_the_conflict_with_the_reason(picking, server, provider, reply, said):
    server.will(RESOLVE, reply)

    answer = ask(picking, server, provider)

    assert answer.resolutions == ()
    assert said in answer.complaint


def test_a_model_that_declines_has_its_edits_dropped(picking, server):
    server.will(RESOLVE, finish("declined", "It needs the new allocator."))

    answer = ask(picking, server)

    assert (answer.resolutions, answer.confidence) == ((), "declined")
    assert answer.complaint == "resolver.model declined: It needs the new allocator."


def test_a_model_that_is_sure_of_nothing_is_reminded_once(picking, server):
    server.will(call("edit_file", path="a.py", old_text="top", new_text="TOP"), finish())

    answer = ask(picking, server)

    assert "not resolved: a.py" in server.requests[2].tool_results[-1]
    assert (len(server.requests), answer.resolutions) == (3, ())
    assert answer.complaint == "resolver.model left conflict markers in a.py."


def test_no_tool_leads_out_of_the_tree_or_to_a_protected_file(picking, server):
    refused = [
        call("read_file", path="../config"),
        call("read_file", path="link"),
        call("search", text="x", folder="../.."),
        call("write_file", path="link", text="x"),
        call("write_file", path="link/x", text="x"),
        call("write_file", path="../x", text="x"),
        call("write_file", path=".git/config", text="x"),
        call("write_file", path=".reactor/config.toml", text="x"),
        call("delete_file", path=".github/ci.yml"),
        call("write_file", path="lib/user.py", text="not in may_edit"),
    ]
    server.will(sum(refused, Reply()), RESOLVE, finish())

    answer = ask(picking, server, may_edit=("link", "x", ".*"))

    assert list(picking.files(answer)) == ["a.py"]
    results = server.requests[1].tool_results
    assert len(results) == len(refused) and all('"error"' in result for result in results)


def test_an_edit_keeps_the_files_line_endings(picking, server):
    server.will(RESOLVE + call("edit_file", path="dos.txt", old_text="one\ntwo", new_text="one\nmore\ntwo"), finish())

    assert picking.files(ask(picking, server))["dos.txt"] == "one\r\nmore\r\ntwo\r\n"


def test_conflicts_keep_their_numbers_and_one_without_markers_takes_a_side(tmp_path, server):
    def text(value):
        return f"x = {value}\n1\n2\n3\n4\n5\nx = {value}\n"

    picking = Picking(tmp_path, {"a": text(0), "b": "1\n"}, {"a": text(1), "b": None}, {"a": text(2), "b": "2\n"})
    server.will(
        call("resolve_conflict", path="a", number=1, text="first")
        + call("resolve_conflict", path="a", number=2, text="second")
        + call("take_side", path="b", side="target"),
        finish(),
    )

    assert picking.files(ask(picking, server)) == {"a": "first\n1\n2\n3\n4\n5\nsecond\n", "b": None}


@pytest.mark.parametrize(
    ("bound", "requests"), [({"max_requests": 3}, 3), ({"max_tokens": 200}, 2), ({"run_max_tokens": 200}, 2)]
)
def test_a_model_that_never_ends_is_stopped_at_its_bound(picking, server, bound, requests):
    server.will(call("list_files"))
    model = resolver(picking, server, **bound)

    first = model.resolve(picking.picker, picking.task)
    second = model.resolve(picking.picker, replace(picking.task, round=2))

    assert len(server.requests) == requests
    assert all(f"resolver.{next(iter(bound))} (" in answer.complaint for answer in (first, second))


def test_the_runs_bound_is_shared_by_its_picks(picking, server):
    server.will(call("list_files"))
    model = resolver(picking, server, max_requests=2, run_max_requests=3)

    answers = [model.resolve(picking.picker, replace(picking.task, target=target)) for target in "abc"]

    assert len(server.requests) == 3
    assert answers[2].complaint == "resolver.model was not asked, because resolver.run_max_requests (3) is used up."


@pytest.mark.parametrize("bound", ["timeout", "run_timeout"])
def test_a_server_that_hangs_is_given_up(picking, server, bound):
    server.will(Reply(hangs=True))

    assert (
        ask(picking, server, **{bound: 0.2}).complaint
        == f"resolver.model timed out. resolver.{bound} (0.2) is used up."
    )


def test_a_refused_key_is_masked_and_not_tried_for_each_pick(picking, server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("REACTOR_MODEL_KEY", "sk-a-key-that-expired\n")
    model = resolver(picking, server)

    first, second = (model.resolve(picking.picker, replace(picking.task, target=target)) for target in "ab")

    assert "key refused" in first.complaint and "provided: ***" in first.complaint
    assert "was not asked" in second.complaint and len(server.requests) == 1


def test_no_token_reaches_the_model(picking, server):
    keep_secret("ghs_the-forges-token")
    server.will(finish("declined"))

    resolver(picking, server).resolve(picking.picker, replace(picking.task, findings="got ghs_the-forges-token"))

    assert "got ***" in server.requests[0].text and "ghs_" not in str(server.requests)


def test_a_missing_key_is_an_error_only_when_the_model_is_needed(picking, server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    model = resolver(picking, server, "anthropic")

    with pytest.raises(UsageError, match="ANTHROPIC_API_KEY is not set"):
        model.resolve(picking.picker, picking.task)


def test_a_missing_extra_or_an_unknown_provider_is_named(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)

    with pytest.raises(UsageError, match=r"\.\[model\]"):
        check_model(ResolverSettings(**server.settings()))
    with pytest.raises(UsageError, match="provider 'acme'"):
        check_model(ResolverSettings(model="acme:large"))


def test_only_openais_own_server_needs_a_key_and_gets_the_responses_api(server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert find_endpoint(ResolverSettings(model="openai:large")).api == Api.RESPONSES

    monkeypatch.delenv("OPENAI_API_KEY")
    assert find_endpoint(ResolverSettings(**server.settings())).api == Api.CHAT_COMPLETIONS
    with pytest.raises(UsageError, match="OPENAI_API_KEY"):
        find_endpoint(ResolverSettings(model="openai:large"))


@pytest.mark.skipif("LLAMA_SERVER_URL" not in os.environ, reason="needs a llama.cpp server: see CONTRIBUTING.md")
def test_a_real_server_takes_our_tools_and_its_answer_is_sound(picking):
    """A small model rarely gets it right. This shows that the protocol works, and that nonsense does no harm."""
    settings = ResolverSettings(model="openai:local", base_url=os.environ["LLAMA_SERVER_URL"], max_requests=6)
    (model,) = configured_resolvers(picking.fork, settings, no_progress)

    answer = model.resolve(picking.picker, picking.task)

    print(answer, picking.files(answer))
    assert ", 0 tokens" not in answer.usage
    assert "from the provider" not in (answer.complaint or "")
    assert answer.complaint or "<<<<<<<" not in picking.files(answer)["a.py"]


def test_sides_are_kept_and_matches_replaced_across_files(tmp_path, server):
    def both(first, second):
        return f"{first}\n" + "same\n" * 9 + f"{second}\n"

    base = {"a": both(1, 1), "lib/x": "old(older)\n" * 25, "lib/y": "old\n", ".github/z": "old\n"}
    picking = Picking(tmp_path, base, {"a": both(2, 2)}, {"a": both(3, 3)})
    server.will(
        call("search", text="old(", folder="lib/x")
        + call("keep_side", path="a", number=2, side="both")
        + call("keep_side", path="a", number=1, side="target")
        + call("replace_all", old_text="old", new_text="new\\1", whole_word=True),
        finish(),
    )

    files = picking.files(ask(picking, server))

    assert files == {"a": both(2, "2\n3"), "lib/x": "new\\1(older)\n" * 25, "lib/y": "new\\1\n"}
    found, _, _, replaced = server.requests[1].tool_results
    assert found.count("lib/x:") == 25 and ".github/z: not changed" in replaced


def test_a_search_says_when_it_is_cut(tmp_path, server):
    picking = Picking(tmp_path, {"a": "1\n", "many": "word\n" * 150}, {"a": "2\n"}, {"a": "3\n"})
    server.will(call("search", text="word"), finish("declined"))

    ask(picking, server)

    assert "100 of 150 matches" in server.requests[1].tool_results[0]


def test_the_conflicted_files_come_first_and_a_tool_gives_the_rest(tmp_path, server):
    def numbered(**edits):
        return "".join(f"{edits.get(f'l{n}', edits.get('all', 'line'))} {n}\n" for n in range(100))

    theirs = {"z": numbered(all="theirs"), "a/huge": "a long line of a clean file\n" * 9000, "b": "small\n"}
    picking = Picking(tmp_path, {"z": numbered()}, {"z": numbered(l0="ours", l50="ours", l99="ours")}, theirs)
    server.will(
        call("read_upstream", path="a/huge", first_line=9000) + call("read_upstream", path="z", what="before"),
        finish("declined"),
    )

    ask(picking, server)

    brief = server.requests[0].text
    assert "Each side against its base" in brief and "-line 50\n+ours 50" in brief and "<<<<<<< target" not in brief
    assert brief.index("diff --git a/z") < brief.index("+small") and "clean file" not in brief
    assert "`read_upstream` gives the patch of any file:\n\n- `a/huge`" in brief
    patch, before = server.requests[1].tool_results
    assert "+a long line" in patch and "1\tline 0" in before


def test_work_that_is_whole_when_the_budget_ends_is_kept_as_unsure(picking, server):
    server.will(call("list_files"), RESOLVE, call("list_files"))

    answer = ask(picking, server, max_requests=5)

    assert (picking.files(answer), answer.confidence) == ({"a.py": "top\nsize = 6\nend\n"}, "unsure")
    assert ["budget" in each for each in server.requests[2].tool_results] == [False, True]


@pytest.mark.parametrize("provider", ["openai", "openai-responses"])
def test_openai_is_told_not_to_store_the_requests(picking, server, provider):
    server.will(RESOLVE, finish())

    ask(picking, server, provider)

    assert [request.body["store"] for request in server.requests] == [False, False]


def test_a_model_may_think_up_to_its_own_limit(picking, server):
    server.will(Reply(status=400))
    settings = ResolverSettings(model="anthropic:claude-opus-4-6", base_url=server.url)

    configured_resolvers(picking.fork, settings, no_progress)[0].resolve(picking.picker, picking.task)

    assert server.requests[0].body["max_tokens"] >= 64_000
