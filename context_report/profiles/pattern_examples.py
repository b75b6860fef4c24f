"""Writes texts that a regular expression or a glob matches. A pattern is only parsed, and never run."""

import re
import string
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

FILLER = "demo"
"""Stands where a pattern takes any word."""

_MOST_EXAMPLES = 64
_LONGEST_PATTERN = 4000
_LONGEST_EXAMPLE = 400
# Marks for what is settled only once the neighbouring text is known.
_GAP, _BOUNDARY, _AHEAD, _END_AHEAD = "\ue001", "\ue002", "\ue003", "\ue004"
_SEPARATORS = " \t\r\n;&|()`\"'$" + _GAP + _BOUNDARY
_SCRAMBLED = "q7Zk3Vw9Rb2Hn5Tc8Jm4Ld6Fp1Gs0XyAeBfCgDhEiKjMoNrPtQuSvUxWzYaIlO"
_ALPHABET = FILLER + _SCRAMBLED + " /-_." + string.punctuation + "\n\t"
_CATEGORIES = {"DIGIT": string.digits, "SPACE": string.whitespace, "WORD": string.ascii_letters + string.digits + "_"}
_POSIX_CLASSES = {
    "space": r"\s",
    "blank": r" \t",
    "digit": "0-9",
    "alpha": "a-zA-Z",
    "alnum": "a-zA-Z0-9",
    "upper": "A-Z",
    "lower": "a-z",
    "xdigit": "0-9a-fA-F",
    "punct": "!-/:-@",
    "word": r"\w",
}
_OTHER_DIALECTS = (
    (r"\(\?<(?=\w)", "(?P<"),
    (r"(?<!\\)\\[<>]|\[\[:[<>]:\]\]", r"\\b"),
    (r"(?<!\\)\\z", "$"),
    (r"(?<!\\)\\h", " "),
    (r"(?<!\\)\\[pP]\{\w+\}", r"\\w"),
    (r"(?<!\\)\\K|\(\?[imsu-]+\)", ""),
    (r"\[\^\]", "."),
)


def regex_examples(pattern: str) -> list[str]:
    """Return texts for a Python, JavaScript, Perl or POSIX extended pattern, with each branch in at least one.

    Negative lookarounds and back references are passed over, so a text may fail to match.
    """
    if len(pattern) > _LONGEST_PATTERN:
        return []
    for foreign, own in _OTHER_DIALECTS:
        pattern = re.sub(foreign, own, pattern)
    pattern = re.sub(r"\[:(\w+):\]", lambda name: _POSIX_CLASSES.get(name[1], "!-~"), pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            # The standard library's parser is not public, but no other gives a pattern's structure.
            texts = _of_sequence(__import__("re._parser", fromlist=["parse"]).parse(pattern))
    except (re.error, RecursionError, OverflowError, ValueError):
        return []
    return [text for text in dict.fromkeys(map(_settled, texts)) if text.strip()]


def extended(basic: str) -> str:
    """Rewrite a POSIX basic pattern, as plain `grep` takes it, as an extended one."""

    def swapped(token: re.Match[str]) -> str:
        if token["escaped"]:
            return token["escaped"]
        if token["bare"]:
            return "\\" + token["bare"]
        return token[0]

    return re.sub(r"\\(?P<escaped>[|(){}+?])|\\.|(?P<bare>[|(){}+?])", swapped, basic)


def glob_examples(glob: str) -> list[str]:
    """Return texts for a glob or a `case` pattern, one for each choice in `{a,b}` or `@(a|b)`."""

    def as_regex(token: re.Match[str]) -> str:
        choices = token["braces"] or token["group"]
        if choices:
            return "(" + "|".join(re.escape(each).replace(r"\*", ".*") for each in re.split("[,|]", choices)) + ")"
        if token["set"]:
            return token["set"].replace("[!", "[^")
        return {"**/": "", "*": ".*", "?": "."}.get(token[0], re.escape(token[0][-1]))

    tokens = (
        r"\{(?P<braces>[^{}]*,[^{}]*)\}|[@+?]\((?P<group>[^()]+)\)"
        r"|(?P<set>\[(?:\[:\w+:\]|[^\]]){1,60}+\])|\*\*/|\\?."
    )
    return regex_examples(re.sub(tokens, as_regex, glob[:_LONGEST_EXAMPLE]))


def _of_sequence(nodes: Iterable[tuple[Any, Any]]) -> list[str]:
    """Return the text of every part's first choice, and then those that differ from it in one part."""
    parts = [_of_node(str(operation), argument) for operation, argument in nodes]
    first = [choices[0] for choices in parts]
    changes = sorted((rank, at) for at, choices in enumerate(parts) for rank in range(1, len(choices)))
    others = ([*first[:at], parts[at][rank], *first[at + 1 :]] for rank, at in changes[: _MOST_EXAMPLES - 1])
    return ["".join(texts)[:_LONGEST_EXAMPLE] for texts in (first, *others)]


def _of_node(operation: str, argument: Any) -> list[str]:
    match operation:
        case "LITERAL":
            return [chr(argument)]
        case "IN" | "ANY" | "NOT_LITERAL":
            return _of_set(operation, argument)
        case "AT" if str(argument) == "AT_BOUNDARY":
            return [_BOUNDARY]
        case "BRANCH":
            return _of_branches([_of_sequence(branch) for branch in argument[1]])
        case "SUBPATTERN":
            return _of_sequence(argument[3])
        case "ATOMIC_GROUP":
            return _of_sequence(argument)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            return _of_repeat(*argument)
        case "ASSERT" if argument[0] < 0:
            return _of_sequence(argument[1])
        case "ASSERT":
            return [_AHEAD + text + _END_AHEAD for text in _of_sequence(argument[1])]
    return [""]


def _of_set(operation: str, argument: Any) -> list[str]:
    """Return one character of a set, or each of a few that are spelled out, as the parser makes of `(a|b)`."""
    members = _members(operation, argument)
    if operation == "IN" and len(members) <= 4 and not set(members) & set(_SEPARATORS):
        return list(members) or [""]
    if " " in members and not members[0].isalnum():
        return [" "]
    return [members[:1]]


def _of_branches(branches: list[list[str]]) -> list[str]:
    """Return the first text of each branch before the second of any. A choice of separators gives only one."""
    texts = [each[rank] for rank in range(max(map(len, branches))) for each in branches if rank < len(each)]
    if all(not text.strip(_SEPARATORS) for text in texts):
        if "" in texts and " " in texts:
            return [_BOUNDARY]
        return [min(texts, key=lambda text: (text != " ", len(text)))]
    return list(dict.fromkeys(texts))[:_MOST_EXAMPLES]


def _of_repeat(least: int, most: int, body: Sequence[tuple[Any, Any]]) -> list[str]:
    least = min(least, _LONGEST_EXAMPLE)
    if len(body) == 1 and str(body[0][0]) in ("IN", "ANY", "NOT_LITERAL"):
        return [_run_of(_members(str(body[0][0]), body[0][1]), least, most)]
    texts = _of_sequence(body)
    if least:
        return [(text * least)[:_LONGEST_EXAMPLE] for text in texts]
    return ["", *(text for text in texts if text.strip(_SEPARATORS))]


def _run_of(members: str, least: int, most: int) -> str:
    """Return a run of a set's characters. A long one is varied, as a real key is, since guards let `xxxx` by."""
    if not least:
        if most > 1 and " " in members and "d" in members:
            return _GAP
        return ""
    if least <= len(FILLER) <= most and set(FILLER) <= set(members):
        return FILLER
    varied = [each for each in _SCRAMBLED if each in members] or list(members[:1])
    return "".join(varied * least)[:least]


def _members(operation: str, argument: Any) -> str:
    """Return the printable characters that a set takes, the plainest first."""
    items = [(operation, argument)]
    if operation == "IN":
        items = [(str(kind), value) for kind, value in argument]
    listed: set[str] = set()
    for kind, value in items:
        if kind in ("LITERAL", "NOT_LITERAL"):
            listed.add(chr(value))
        elif kind == "RANGE":
            listed.update(map(chr, range(value[0], min(value[1], 127) + 1)))
        elif kind == "CATEGORY" and "_NOT_" in str(value):
            listed.update(set(_ALPHABET) - set(_CATEGORIES[str(value).rpartition("_")[2]]))
        elif kind == "CATEGORY":
            listed.update(_CATEGORIES[str(value).rpartition("_")[2]])
    negated = items[0][0] in ("NEGATE", "NOT_LITERAL", "ANY")
    return "".join(each for each in dict.fromkeys(_ALPHABET) if (each in listed) != negated)


def _settled(text: str) -> str:
    """Replace the marks: what a lookahead asks for goes last, and a gap or boundary between words is a space."""
    lookahead = f"{_AHEAD}([^{_AHEAD}{_END_AHEAD}]*){_END_AHEAD}"
    wanted = [each for each in re.findall(lookahead, text) if each.strip(_SEPARATORS)]
    text = re.sub(f"[{_AHEAD}{_END_AHEAD}]", "", _GAP.join([re.sub(lookahead, _BOUNDARY, text), *wanted]))
    text = re.sub(f"[{_GAP}{_BOUNDARY}]*{_GAP}{_BOUNDARY}*|{_GAP}", _GAP, text)
    text = re.sub(f"{_GAP}+", _GAP, text)
    text = re.sub(rf"(?<=[^\s/=.'\"-]){_GAP}(?=[^\s.'\"_])|(?<=\w){_BOUNDARY}+(?=[\w-])", " ", text)
    text = re.sub(rf"(?<=\S ){_GAP}(?= )|(?<=[/.]){_GAP}$|(?<=/){_GAP}(?=[./])", FILLER, text)
    return re.sub(f"[{_GAP}{_BOUNDARY}]", "", text)
