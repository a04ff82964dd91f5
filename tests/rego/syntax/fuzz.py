"""Mutates Rego sources, and checks that each gives a policy or a `RegoError`.

python -m tests.rego.syntax.fuzz --seconds 600
"""

import argparse
import random
import re
import sys
import time
import traceback

from regate import Policy, RegoError
from tests.rego.syntax.programs import MODULES
from tests.support.corpora import read_corpus
from tests.support.requirements import SHARED

_PIECE = re.compile(r'\w+|"[^"\n]*"|[:=<>!]=|\s+|.', re.DOTALL)
_INSERTS = [
    *'[](){}.,:;|&+-*/%<>=_"`#\\$\n\t\r \0\ufeff\ud800é',
    *(" if ", " not ", " some ", " every ", " in ", " with ", " as ", " else ", " contains "),
    *("default ", "import ", ":=", "==", "input", "data", "set()", "null", "true", "x", "1e400"),
    *('$"{', "[_]", "\n# METADATA\n# ", "\nimport future.keywords.not\n", "print(", "0", "1.0"),
]
_WRAPPERS = [("[", "]"), ("{", "}"), ("(", ")"), ("f(", ")"), ("[x | ", "]"), ('$"{', '}"')]


def seed_sources():
    """Our own odd programs, and the modules of the public corpora where those are at hand."""
    sources = list(MODULES)
    if (SHARED / "corpora").exists():
        for case in read_corpus("opa-conformance.jsonl.gz"):
            sources += case.get("modules", [])
        for name in ("gatekeeper.jsonl.gz", "edge-cases.jsonl"):
            for group in read_corpus(name):
                sources += group["modules"].values()
    return list(dict.fromkeys(sources))


def mutate(rng, sources):
    pieces = _PIECE.findall(rng.choice(sources)) or [""]
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        start = rng.randrange(len(pieces))
        span = slice(start, start + rng.choice([1, 1, 1, 2, 5]))
        match rng.randrange(7):
            case 0:
                pieces[span] = [""]
            case 1:
                pieces.insert(start, rng.choice(_INSERTS))
            case 2:
                pieces[span] = [rng.choice(_INSERTS)]
            case 3:
                pieces[span] = pieces[span] * rng.choice([2, 2, 3, 300])
            case 4:
                donor = _PIECE.findall(rng.choice(sources)) or [""]
                pieces[span] = donor[rng.randrange(len(donor)) :][: rng.randint(1, 12)]
            case 5:
                opener, closer = rng.choice(_WRAPPERS)
                depth = rng.choice([1, 1, 1, 2, 3, 30, 250, 300])
                pieces[span] = [opener * depth, *pieces[span], closer * depth]
            case 6:  # another word of the same module often leaves it valid
                words = [at for at, piece in enumerate(pieces) if piece[:1].isalnum()] or [0]
                pieces[rng.choice(words)] = pieces[rng.choice(words)]
    return "".join(pieces)


def load(source):
    """Whether the source loads. Anything raised is a fault."""
    try:
        Policy.compile({"fuzz.rego": source})
    except RegoError as error:
        str(error)
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, sources = random.Random(options.seed), seed_sources()
    tried = loaded = 0
    faults = set()
    deadline = time.monotonic() + options.seconds
    while time.monotonic() < deadline:
        source = mutate(rng, sources)
        tried += 1
        try:
            loaded += load(source)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (fault := (type(error), frame.filename, frame.lineno)) not in faults:
                faults.add(fault)
                print(f"{source!a}\n{traceback.format_exc(limit=-4)}")
    print(f"{tried} sources, {loaded} loaded, {len(faults)} distinct faults")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
