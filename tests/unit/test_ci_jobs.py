"""From a fork's workflow files to `tests.ci`."""

import pytest

from reactor.onboarding.ci_jobs import ForkCi, ci_jobs
from reactor.onboarding.init import choose_ci, waking_workflows
from reactor.onboarding.release import Release
from reactor.onboarding.workflows import literal_filter, parse_workflow, passes_filter


def ci_of(jobs="build: {}", on="pull_request", name="CI", is_github=True, **others):
    texts = {"ci": f"name: {name}\non: {on}\njobs: {{{jobs}}}", **others}
    paths = {f".github/workflows/{file}.yml": text for file, text in texts.items()}
    workflows = {path: parse_workflow(path, text) for path, text in paths.items()}
    return ForkCi(list(ci_jobs(workflows, "release/3.1", "Example/Fork", is_github=is_github)), {})


def patterns(*arguments, **options):
    return choose_ci(ci_of(*arguments, **options))[0]


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("{}", ["build"]),
        ("{name: 'Build [gpu]'}", ["Build [[]gpu]"]),
        ("{strategy: {matrix: {os: [linux, mac]}}}", ["build (*)"]),
        ("{strategy: {matrix: '${{ fromJSON(needs.x.outputs.y) }}'}}", ["build (*"]),
        ("{strategy: {matrix: {flags: [" + "x" * 100 + "]}}}", ["build (*"]),
        ("{name: 'On ${{ matrix.os }}', strategy: {matrix: {os: [linux]}}}", ["On *"]),
        ("{name: '${{matrix.os}}', strategy: {matrix: {os: [a, b], exclude: [os: a], include: [os: c]}}}", ["b", "c"]),
        ("{name: '${{ matrix.c.os }} / ${{ matrix.v }}', strategy: {matrix: {c: [os: mac], v: [3]}}}", ["mac / 3"]),
        ("{name: '${{ needs.x.outputs.name }}'}", []),
        ("{uses: other/repo/.github/workflows/x.yml@v1}", ["build / *"]),
        ("{continue-on-error: true}", []),
    ],
)
def test_a_job_is_named_as_its_check_runs_are(job, expected):
    assert patterns(f"build: {job}") == expected


def test_a_reusable_workflow_reports_under_its_caller_even_if_it_calls_itself():
    called = "on: workflow_call\njobs: {lit: {name: LIT}, again: {uses: ./.github/workflows/tests.yml}}"

    found = patterns("gpu: {name: GPU, uses: ./.github/workflows/tests.yml}", tests=called)

    assert found == ["GPU / LIT", "GPU / again / LIT", "GPU / again / again / *"]


@pytest.mark.parametrize(
    ("on", "runs"),
    [
        ("[push, schedule]", True),
        ("{pull_request: , push: {branches: [main]}}", True),
        ("{pull_request: {branches: ['release/**']}}", True),
        ("{pull_request: {branches: ['*']}}", False),
        ("{pull_request: {branches: ['**', '!release/3.[0-9]+']}}", False),
        ("{pull_request: {branches-ignore: 'llvm-**'}}", True),
        ("{pull_request: {types: [closed]}}", False),
        ("{push: {branches: ['release/**']}}", False),
        ("{push: {tags: ['v*']}}", False),
        ("{schedule: [cron: '0 0 * * *'], pull_request_target: }", False),
    ],
)
def test_only_a_workflow_that_a_backport_starts_counts(on, runs):
    assert patterns(on=on) == (["build"] if runs else [])


@pytest.mark.parametrize(
    ("condition", "runs"),
    [
        ("always() && github.event_name == 'schedule' && (a || b)", False),
        ("${{ github.repository == 'triton-lang/triton' }}", False),
        ("github.repository_owner == 'example'", True),
        ("github.event_name == 'push' || (github.event_name == 'pull_request' && a)", True),
        ("!(github.event_name == 'push')", True),
        ("startsWith(github.ref, 'refs/tags/v') || github.ref == 'refs/heads/main'", False),
        ("contains(github.event.pull_request.labels.*.name, 'slow')", False),
        ("!contains(github.event.pull_request.labels.*.name, 'skip')", True),
    ],
)
def test_a_job_that_is_always_skipped_is_left_out_with_those_that_need_it(condition, runs):
    jobs = f'first: {{if: "{condition}"}}, second: {{needs: first}}, last: {{needs: [second], if: always()}}'

    assert patterns(jobs) == (["first", "second", "last"] if runs else ["last"])


@pytest.mark.parametrize(
    ("condition", "skips"),
    [
        ("github.event.pull_request.draft == false", True),
        ("${{ !github.event.pull_request.draft }}", True),
        ("github.event.pull_request.draft || always()", False),
    ],
)
def test_ci_that_skips_drafts(condition, skips):
    ci = ci_of(f'first: {{if: "{condition}"}}, second: {{needs: first}}')

    assert [job.skips_drafts for job in ci.jobs] == [skips, skips]


def test_a_workflow_for_some_paths_counts_only_where_there_is_no_other():
    on = "{pull_request: {paths: [docs/**]}}"

    found, (warning,) = choose_ci(ci_of(docs=f"on: {on}\njobs: {{docs: {{}}}}"))

    assert found == ["build"] and "docs.yml" in warning
    assert patterns(on=on) == ["build"]


def test_reactor_neither_judges_nor_wakes_itself():
    ci = ci_of(
        name="reactor",
        bot="on: pull_request\njobs: {bot: {uses: a/b/.github/workflows/reactor.yml@v1, with: {reactor-ref: v1}}}",
        one_job="on: pull_request\njobs: {one: {steps: [uses: example/reactor@v1]}}",
        nameless="on: push\njobs: {lint: {}}",
    )

    assert choose_ci(ci)[0] == ["build", "lint"]
    assert waking_workflows(ci, ["*"]) == [".github/workflows/nameless.yml"]


def test_gitea_reports_a_job_as_a_status_with_its_workflow_and_event():
    assert patterns(is_github=False) == ["CI / build (pull_request)"]


@pytest.mark.parametrize("name", ["C++ tests", "[gpu] *", "!urgent?", "a\\b"])
def test_a_name_in_a_trigger_is_no_pattern(name):
    assert passes_filter(name, [literal_filter(name)])
    assert not passes_filter(f"{name}s", [literal_filter(name)])


@pytest.mark.parametrize(("ref", "is_before"), [("v1.1.9", True), ("v0", True), ("v1", False), ("1.10", False)])
def test_a_tag_of_an_earlier_version(ref, is_before):
    assert Release("example/reactor", ref).is_before("1.2.0") == is_before
