"""Whose method a use of a name calls, as far as the text before it says. No types are inferred beyond declarations."""

import re
from dataclasses import dataclass

_SELF = ("self", "this", "cls", "Self", "static", "super", "base")
_RECEIVER_CHARACTERS = 200
_DECLARATION_CHARACTERS = 20_000  # above a use, which are searched for its receiver's declaration

_MEMBER_ACCESS = r"\s*(?:[?!&]?\.|->|::|:)"
_IS_MEMBER = re.compile(r"(?:\.|->|::|\w:)\s*\Z")
_RECEIVER = re.compile(rf"(?<!\w)(\w+)(\([^()]*\))?{_MEMBER_ACCESS}\s*\Z")
_TYPE = r"(?:\w+(?:\.|::))*(?P<type>[A-Z]\w*)"
_WRAPPERS = r"(?:[&*\"']|mut |(?:Optional|Option|Box|Rc|Arc)[\[<])*"
_DECLARATIONS = (
    rf"(?<!\w)NAME\s*:\s*{_WRAPPERS}{_TYPE}",  # dock: Dock
    rf"(?<!\w){_TYPE}(?:<[^<>\n]*>)?\??[ *&$]+NAME\s*[,;=)({{:]",  # Dock dock
    rf"(?<!\w)NAME +\*?{_TYPE}(?=\s*[,)\n=])",  # dock *Dock
    rf"(?<!\w)NAME\s*:?=\s*(?:new |&)?(?:\w+\.)?(?:New(?=[A-Z]))?{_TYPE}(?:\s*[({{<]|(?:\.|::)new\b)",  # dock = Dock()
    r"(?<!\w)NAME\s*=\s*(?P<type>[\[{\"']|(?:dict|list|set|str)\()",  # a built-in type
    r"(?<!\w)NAME\s*:?=(?!=)(?!\s*NAME\b)(?P<type>)",  # anything else, which hides what is declared above
)


@dataclass(frozen=True)
class Receiver:
    """What stands before a used name: `dock` in `dock.ship()`."""

    name: str = ""
    type: str = ""
    """The receiver's class, if the text tells."""

    @property
    def is_self(self) -> bool:
        return self.name in _SELF


def receiver_at(text: str, start: int, language: str) -> Receiver | None:
    """Return the receiver of the name at `start`, or None if the name stands alone."""
    before = text[max(0, start - _RECEIVER_CHARACTERS) : start]
    if not _IS_MEMBER.search(before) or (before.endswith(":") and not before.endswith("::") and language != "lua"):
        return None
    match = _RECEIVER.search(before)
    if match is None:
        return Receiver()
    name = match[1]
    if name in _SELF:
        return Receiver(name)
    if name[0].isupper() and language != "go":  # in Go, a capital only says that a name is exported
        return Receiver(name, name)
    if match[2]:
        return Receiver()
    return Receiver(name, _declared_type(name, text[max(0, start - _DECLARATION_CHARACTERS) : start]))


def bases_of(class_name: str, text: str) -> list[str] | None:
    """Return the names in the header of a class, among which are its bases, or None if the text does not define it."""
    header = re.search(rf"\b(?:class|struct|interface|object)\s+{re.escape(class_name)}\b([^\n{{]*)", text)
    return re.findall(r"\b[A-Z]\w*", header[1]) if header else None


def is_imported(name: str, text: str) -> bool:
    lines = (line for line in text.split("\n") if name in line and re.search(r"\b(?:import|require|use)\b", line))
    return any(name in re.findall(r"\w+", line) for line in lines)


def _declared_type(variable: str, above: str) -> str:
    """Return the class in the last declaration of a variable. Of two in one statement, the first form counts."""
    declared = ""
    declared_line = -1
    for pattern in _DECLARATIONS:
        matches = list(re.finditer(pattern.replace("NAME", re.escape(variable)), above))
        line = above.count("\n", 0, matches[-1].start()) if matches else -1
        if line > declared_line:
            declared = matches[-1]["type"]
            declared_line = line
    return declared
