"""Test names in the manner of V8's."""

import random

# The share of the tests that each suite has.
SUITES = {"cctest": 10, "message": 1, "mjsunit": 16, "test262": 63, "unittests": 8, "webkit": 2}
AREAS = ["api", "compiler", "debug", "es6", "harmony", "heap", "interpreter", "parsing", "profiler", "regexp", "wasm"]
CLASSES = ["Array", "DataView", "Date", "Function", "Map", "Math", "Object", "Promise", "Proxy", "RegExp", "String"]
METHODS = ["concat", "every", "filter", "forEach", "indexOf", "keys", "map", "reduce", "slice", "sort", "toString"]
_WORDS = """accessor arguments array bounds buffer call catch class closure constant context deopt double elements eval
    field float frame generator getter global index inline integer iterator length literal load loop negative number
    object osr overflow property prototype receiver scope setter shift smi stack store strict string symbol typed"""
WORDS = _WORDS.split()


def invent(chance: random.Random) -> str:
    """`suite/name`."""
    (suite,) = chance.choices(list(SUITES), list(SUITES.values()))
    words, area = chance.sample(WORDS, chance.randint(2, 4)), chance.choice(AREAS)
    dashed, joined = "-".join(words), "".join(map(str.title, words))
    match suite:
        case "cctest":
            return f"{suite}/test-{area}/{joined}"
        case "unittests":
            return f"{suite}/{area.title()}Test.{joined}"
        case "test262":
            numbered = f"15.{chance.randint(1, 12)}.4.{chance.randint(1, 22)}-{chance.randint(1, 60)}"
            folder = f"built-ins/{chance.choice(CLASSES)}/prototype/{chance.choice(METHODS)}"
            return f"{suite}/{folder}/{chance.choice([dashed, numbered])}"
        case "mjsunit" if chance.random() < 0.4:
            return f"{suite}/regress/regress-crbug-{chance.randint(100_000, 640_000)}"
        case _:
            return f"{suite}/{area}/{dashed}"


def suite_tables() -> str:
    """No command is ever run. With a `list`, the server may limit a job to single tests."""
    return "".join(f'[[tests]]\nname = "{suite}"\nlist = "true"\nrun = "true"\n' for suite in SUITES)
