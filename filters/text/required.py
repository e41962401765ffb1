"""Finds text that every match of a valid RE2 pattern contains. It may miss some of that text."""

import re
from typing import TypeAlias

from ..lazy_patterns import lazy_pattern

# All of these occur: a text, or all that one of several alternatives requires.
Required: TypeAlias = "tuple[str | tuple[Required, ...], ...]"
# What a part of a pattern matches, in order: a text, alternatives, or None for anything at all.
Pieces: TypeAlias = "list[str | tuple[Required, ...] | None]"

_MAX_DEPTH = 16
_COUNT = "(?:0|[1-9][0-9]{0,3})"  # with any other number, the brace is an ordinary character
_TOKEN = lazy_pattern(
    rf"""(?P<text> [^\\.\[(){{|?*+^$]++ ) | \\Q (?P<quoted> .*? ) (?: \\E | \Z )
      | (?P<optional> [?*] | \{{ 0 (?: , {_COUNT}? )? \}} ) \??
      | (?P<repeated> \+ | \{{ {_COUNT} (?: , {_COUNT}? )? \}} ) \??
      | \(\? (?P<flags> [imsU-]*+ ) \) | (?P<open> \( (?: \? (?: [imsU-]*+ : | P? < [^>]*+ > ) )? )
      | (?P<close> \) ) | (?P<bar> \| )
      | (?P<empty> [$^] | \\[AbBz] )
      | \\ (?P<escaped> [^0-9A-Za-z] ) | (?P<brace> \{{ )
      | \\x (?P<code> \{{ [0-9A-Fa-f]++ \}} | [0-9A-Fa-f]{{2}} ) | \\ (?P<control> [afnrtv] )
      | \[ (?P<letters> [A-Za-z]{{1,2}} ) \]
      | \[ \^?+ \]?+ (?>(?: \[:\^?[a-z]++:\] | \\. | [^\]] )*) \]
      | \\[pP] (?: \{{ [^}}]*+ \}} | . ) | \\[0-7]{{1,3}} | \\?. """,
    re.VERBOSE | re.DOTALL,
)
_ANY_CASE = lazy_pattern(r"\(\?[msU]*+i")
_CONTROLS = dict(zip("afnrtv", "\a\f\n\r\t\v", strict=True))


def required_text(pattern: str) -> tuple[Required, bool]:
    """Returns what a match contains, and whether that may be in any letter case."""
    any_case = ignores_case = _ANY_CASE.search(pattern) is not None
    alternatives: list[list[Pieces]] = [[]]  # of the innermost group, each a list of atoms
    outer: list[list[list[Pieces]]] = []
    if "-[:" in pattern:  # in a set, that is a range which ends at the bracket, and not a named class
        return (), False
    for token in _TOKEN.finditer(pattern):
        kind, atoms = token.lastgroup, alternatives[-1]
        if kind == "open":
            outer.append(alternatives)
            alternatives = [[]]
            if len(outer) > _MAX_DEPTH:
                return (), False
        elif kind == "close":
            group, alternatives = _group(alternatives), outer.pop()
            alternatives[-1].append(group)
        elif kind == "bar":
            alternatives.append([])
        elif kind == "optional":
            atoms[-1] = [None]
        elif kind == "repeated":  # its first time follows what is before, and its last precedes what is after
            atoms[-1] = [*atoms[-1], None, *atoms[-1][-1:]]
        elif kind == "letters" and len(set(token[kind].lower())) == 1:  # [Pp]
            any_case |= len(set(token[kind])) > 1
            atoms.append([token[kind][0]])
        elif kind != "flags":
            atoms += _atoms(token, ignores_case)
    return _required(_group(alternatives)), any_case


def _atoms(token: re.Match[str], ignores_case: bool) -> list[Pieces]:
    match token.lastgroup:
        case "text" | "quoted" | "escaped" | "brace" as kind:
            text = token[kind]
        case "control":
            text = _CONTROLS[token["control"]]
        case "code":
            text = chr(int(token["code"].strip("{}"), 16))
        case kind:
            return [[""]] if kind == "empty" else [[None]]
    if text.isascii():  # a count applies to the last character only
        return [[piece] for piece in (text[:-1], text[-1:]) if piece]
    return [[character if _is_known(character, ignores_case) else None] for character in text]


def _is_known(character: str, ignores_case: bool) -> bool:
    """Says whether a character can be relied on. RE2 may know of capitals that are newer than this Python."""
    if character.isascii():
        return True
    lacks_capital = character.islower() and (len(character.upper()) > 1 or character.upper() == character)
    return character.isprintable() and not (ignores_case and lacks_capital)


def _group(alternatives: list[list[Pieces]]) -> Pieces:
    each = [[piece for atom in atoms for piece in atom] for atoms in alternatives]
    if len(each) == 1:
        return each[0]
    required = tuple(map(_required, each))
    return [required if all(required) else None]


def _required(pieces: Pieces) -> Required:
    required: list[str | tuple[Required, ...] | None] = []
    run: list[str] = []
    for piece in [*pieces, None]:
        if isinstance(piece, str):
            run.append(piece)
        else:
            required += "".join(run), piece
            run = []
    return tuple(dict.fromkeys(filter(None, required)))
