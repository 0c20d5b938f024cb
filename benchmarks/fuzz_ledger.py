"""Fuzzes the ledger's reading of commit messages. It needs `pip install atheris`, and takes libFuzzer's options.

python -m benchmarks.fuzz_ledger -max_total_time=300
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["reactor.ledger", "reactor.render"]):
    from reactor.ledger.conventions import CONVENTIONS
    from tests.unit.test_ledger_messages import BUNDLE, PICK, PIECES, A, read_everything


def fuzz(data: bytes) -> None:
    read_everything(data.decode(errors="replace").replace("\0", ""))


def main() -> None:
    # Coverage does not lead a fuzzer through a regular expression, so it starts from real forms, and has their words.
    examples = [example.format(sha=A, pr=1) for convention in CONVENTIONS for example in convention.examples]
    seeds = [
        *examples,
        f"{BUNDLE} (#1 and 1 more)\n\nPicked (1):\n- #2 x\n### Won't port (1)\n- **T1** (why): #3",
        f"{BUNDLE}\n\n- [1] PR #1 'Add f1' — CLEAN\nReactor-Bundle: 2\nReactor Cherry-pick Revision: {A}",
        f'Revert "{PICK}"\n\nThis reverts commit {A}.\nReverts owner/name#1\nDifferential Revision: D1',
        f"{PICK}\n\nReactor Skipped Revision: {A}\n  Reason: blocked: it needs #2\nFollow-up to #1 and {A}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        corpus, words = Path(folder, "corpus"), Path(folder, "words")
        corpus.mkdir()
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_text(seed)
        escaped = ("".join(f"\\x{byte:02x}" for byte in piece[:60].encode()) for piece in PIECES)
        words.write_text("".join(f'"{word}"\n' for word in escaped))
        atheris.Setup(
            [sys.argv[0], f"-dict={words}", "-max_len=20000", "-timeout=10", *sys.argv[1:], str(corpus)], fuzz
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
