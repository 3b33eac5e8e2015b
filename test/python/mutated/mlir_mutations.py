"""Small changes to MLIR text, most of which still parse and many of which still verify."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

TESTS = Path(__file__).parents[2]

_NUMBERS = [0, 1, 2, 3, 5, 31, 32, 33, 64, 1024, 65536, 2**31 - 1, 2**31, 2**62, 2**63 - 1]
_NUMBERS += [-1, -2, -(2**31), -(2**63)]
_TYPES = ["i1", "i8", "i16", "i32", "i64", "index", "f16", "bf16", "f32", "f64", "complex<f32>"]
_TYPES += ["i7", "i128", "ui8", "f80", "f8E4M3FN"]
# The members of each family have the same syntax.
_FAMILIES = [
    "addi subi muli divsi divui remsi remui floordivsi ceildivsi minsi maxsi minui shli shrsi xori",
    "addf subf mulf divf remf maximumf minnumf",
    "exp log sqrt tanh floor absf erf rsqrt",
    "eq ne slt sle sgt sge ult uge",
    "maxs mins maxu minu andi ori addi muli assign",
    "extsi extui trunci index_cast index_castui sitofp fptosi bitcast extf truncf",
    "parallel reduction",
]
_VALUE = r"%[\w$.]+(?:#\d+)?"
_TYPE = r"(?:(?<=x)|\b)(?:i\d+|index|b?f\d+)\b"
_SIZE = r"(?<=[<x])(?:\?|\d+)x"


def samples(folder: Path = TESTS) -> Iterator[str]:
    """Yield each program of the `.mlir` files below a folder, with the aliases of its file."""
    for path in sorted(folder.rglob("*.mlir")):
        for part in path.read_text().split("// -----"):
            text = re.sub(r"^\s*//.*\n|\s*loc\(#\w+\)|^#loc.*\n", "", part, flags=re.MULTILINE)
            functions = re.findall(r"^func\.func .*?^}", text, re.MULTILINE | re.DOTALL)
            if len(functions) < 2 or re.search(r"tile\.kernel|call @", text):
                yield text
                continue
            aliases = "".join(re.findall(r"^[#!]\w+ = .*\n", text, re.MULTILINE))
            yield from (aliases + function for function in functions)


def _replace_one(pattern: str, text: str, random: Random, new: Callable[[re.Match], str]) -> str:
    if not (matches := list(re.finditer(pattern, text))):
        return text
    match = random.choice(matches)
    return text[: match.start()] + new(match) + text[match.end() :]


def _other_operand(text: str, random: Random) -> str:
    def nearby(match: re.Match) -> str:
        return random.choice(re.findall(_VALUE, text[: match.end()])[-12:])

    return _replace_one(rf"{_VALUE}(?![\w$.#]|:| =)", text, random, nearby)


def _other_number(text: str, random: Random) -> str:
    return _replace_one(
        r"(?<![\w%#.])-?\d+\b", text, random, lambda _: str(random.choice(_NUMBERS))
    )


def _other_subscript(text: str, random: Random) -> str:
    def changed(match: re.Match) -> str:
        other = random.choice(re.findall(_VALUE, text[: match.end()])[-12:])
        number = random.choice(_NUMBERS)
        return random.choice(
            [f"{match[0]} + {other}", f"{match[0]} * {number}", f"{number} - {match[0]}", "0"]
        )

    return _replace_one(rf"(?<=[\[ ]){_VALUE}(?=[^\[(\n]*\] :)", text, random, changed)


def _everywhere(pattern: str, choices: list[str]) -> Callable[[str, Random], str]:
    """Return a mutation that changes all that is spelled like one match."""

    def mutation(text: str, random: Random) -> str:
        old, new = random.choice(re.findall(pattern, text) or [""]), random.choice(choices)
        return re.sub(pattern, lambda match: new if match[0] == old else match[0], text)

    return mutation


def _other_op(text: str, random: Random) -> str:
    families = [family.split() for family in _FAMILIES]
    present = [names for names in families if re.search(rf"\b({'|'.join(names)})\b", text)]
    names = random.choice(present or families)
    return _replace_one(rf"\b({'|'.join(names)})\b", text, random, lambda _: random.choice(names))


def _statement(lines: list[str], first: int) -> slice:
    """Return the lines from one up to where its braces close."""
    depth = 0
    for last in range(first, len(lines)):
        depth += lines[last].count("{") - lines[last].count("}")
        if depth <= 0:
            break
    return slice(first, last + 1)


def _other_statements(text: str, random: Random) -> str:
    """Drop, repeat, move or enclose one statement."""
    lines = text.splitlines()
    where = _statement(lines, random.randrange(len(lines)))
    statement, value = lines[where], random.choice(re.findall(_VALUE, text) or ["%0"])
    around = [
        f"df.map (%fresh) in ({value}) {{",
        "df.map {",
        f"scf.if {value} {{",
        f"scf.for %fresh = {value} to {value} step {value} {{",
    ]
    kind = random.choice(["drop", "repeat", "move", "enclose"])
    if kind == "enclose":
        lines[where] = [random.choice(around), *statement, "}"]
        return "\n".join(lines)
    if kind != "repeat":
        del lines[where]
    if kind != "drop":
        place = max(where.start + random.randint(-4, 4), 0)
        lines[place:place] = statement
    return "\n".join(lines)


def _other_characters(text: str, random: Random) -> str:
    start = random.randrange(len(text))
    filler = random.choice(["", "\0", "é", '"', "\\", "{", ")", "\n", ","])
    return text[:start] + filler + text[start + random.choice([0, 1, 5]) :]


_MUTATIONS = [
    *2 * [_other_operand, _other_number, _other_statements],
    _other_subscript,
    _everywhere(_TYPE, _TYPES),
    _everywhere(_SIZE, ["?x", "0x", "1x", "3x", "4096x", "2147483648x", "?x?x", ""]),
    _other_op,
    _other_characters,
]


def mutate(text: str, random: Random) -> str:
    """Return a text that differs in one place, or a few."""
    changed = text
    while changed == text or random.random() < 0.3:
        changed = random.choice(_MUTATIONS)(changed or " ", random)
    return changed
