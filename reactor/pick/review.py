"""Says why a pick that git made without a conflict is not upstream's patch."""

from reactor.git.repo import Repo
from reactor.model import Commit
from reactor.pick.pairing import SAME_FILE, Pairing, code_likeness, edit_of, pair_files
from reactor.pick.picker import Picker
from reactor.pick.placement import Edit, doubling, misplacement
from reactor.pick.portability import unportable_paths

_MOST_SENTENCES = 10


def review_clean_pick(picker: Picker, commit: Commit, before: str, after: str) -> tuple[str, ...]:
    """One sentence for each file that is in doubt. `before` and `after` are the trees around the pick."""
    repo = picker.repo
    sentences = [
        f"{commit.name} adds {path}, which some systems cannot check out: {reason}."
        for path, reason in unportable_paths(repo, before, after).items()
    ]
    upstream_before, _ = picker.as_the_fork_sees(commit)
    for pairing in pair_files(picker, commit, before, after):
        if fault := _wrong_file(repo, pairing, upstream_before, before) or _wrong_patch(repo, pairing, before):
            sentences.append(f"{commit.name} {fault}.")
    if len(sentences) > _MOST_SENTENCES:
        more = len(sentences) - _MOST_SENTENCES
        sentences[_MOST_SENTENCES:] = [f"{commit.name} has such faults in more files: {more}."]
    return tuple(sentences)


def doubled_changes(picker: Picker, commit: Commit, before: str, after: str) -> tuple[str, ...]:
    """The part of the review that holds for a resolved pick too, whose other lines are not upstream's anyway."""
    repo = picker.repo
    faults = (_doubled(repo, _edits(repo, pairing), pairing) for pairing in pair_files(picker, commit, before, after))
    return tuple(f"{commit.name} {fault}." for fault in faults if fault)[:_MOST_SENTENCES]


def _wrong_file(repo: Repo, pairing: Pairing, upstream_before: str, before: str) -> str | None:
    """git pairs files by their bytes, of which a licence header can be the most."""
    upstream, picked = pairing.upstream, pairing.picked
    if upstream is None or picked is None:
        return None
    paired_by = "git paired the two files, but they share little beyond a licence header or comments"
    if upstream.old is None:
        if upstream.path == picked.path or _is_moved_folder(repo, upstream_before, upstream.path, before, picked.path):
            return None
        return f"adds {picked.path} where upstream adds {upstream.path}, but the two folders share no code"
    if upstream.old_path != picked.old_path and code_likeness(repo, upstream.old, picked.old) < SAME_FILE:
        return f"changes {picked.old_path} where upstream changes {upstream.old_path}: {paired_by}"
    carries_edits = upstream.old_path != upstream.path and upstream.old != picked.old
    if carries_edits and code_likeness(repo, upstream.old, upstream.new) < SAME_FILE:
        return f"carries the target's edits of {picked.old_path} into {picked.path}: {paired_by}"
    return None


def _is_moved_folder(repo: Repo, upstream_tree: str, upstream_path: str, target_tree: str, target_path: str) -> bool:
    upstream_folder, target_folder = upstream_path.rpartition("/")[0], target_path.rpartition("/")[0]
    while upstream_folder and repo.entry(upstream_tree, upstream_folder) is None:
        upstream_folder, target_folder = upstream_folder.rpartition("/")[0], target_folder.rpartition("/")[0]
    theirs, ours = repo.files(upstream_tree, upstream_folder), repo.files(target_tree, target_folder)
    by_name = {path.rpartition("/")[2]: blob for path, blob in ours.items()}
    if any(
        code_likeness(repo, blob, by_name.get(path.rpartition("/")[2])) >= SAME_FILE for path, blob in theirs.items()
    ):
        return True
    # The files may have new names too. A few tell enough.
    pairs = ((one, other) for one in [*theirs.values()][:10] for other in [*ours.values()][:10])
    return any(code_likeness(repo, *pair) >= SAME_FILE for pair in pairs)


def _wrong_patch(repo: Repo, pairing: Pairing, before: str) -> str | None:
    upstream, picked = pairing.upstream, pairing.picked
    if upstream is None:
        return f"changes {picked.path}, which upstream's commit does not" if picked else None
    if picked is None:
        if repo.file(before, upstream.path) == upstream.new:
            return None  # The file is exactly as upstream's commit leaves it.
        return f"is not upstream's patch in {upstream.path}: it leaves that file as it is"
    edits = _edits(repo, pairing)
    if doubled := _doubled(repo, edits, pairing):
        return doubled
    if edits and (fault := _other_lines(*edits) or misplacement(*edits)):
        return f"is not upstream's patch in {picked.path}: {fault}"
    return None


def _edits(repo: Repo, pairing: Pairing) -> tuple[Edit, Edit] | None:
    """Upstream's edit and the pick's, where they have lines and could differ."""
    upstream, picked = pairing.upstream, pairing.picked
    if upstream is None or picked is None or upstream.old == picked.old or upstream.new == picked.new:
        return None
    theirs, ours = edit_of(repo, upstream), edit_of(repo, picked)
    return (theirs, ours) if theirs and ours else None


def _doubled(repo: Repo, edits: tuple[Edit, Edit] | None, pairing: Pairing) -> str | None:
    upstream, picked = pairing.upstream, pairing.picked
    if not (edits and upstream and upstream.old and picked and picked.old):
        return None
    doubled = doubling(*edits, divergence=repo.differ.hunks(upstream.old, picked.old))
    return f"may double a change in {picked.path}: {doubled}" if doubled else None


def _other_lines(upstream: Edit, picked: Edit) -> str | None:
    theirs, ours = upstream.net_lines, picked.net_lines
    if theirs == ours:
        return None
    return (
        f"it adds {ours[0].total()} and removes {ours[1].total()} lines, "
        f"where upstream adds {theirs[0].total()} and removes {theirs[1].total()}"
    )
