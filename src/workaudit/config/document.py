"""A YAML file as plain values, with the line of each.

Every scalar stays text, since YAML would turn the status `no` into false and `010` into 8.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from workaudit import passwords
from workaudit.errors import WorkauditError
from workaudit.text import printable

Place = tuple[str | int, ...]
MAX_BYTES = 2**19
MAX_VALUES = 100_000
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")
# A line up to its value. Pasted from a web page, it has no-break spaces, which YAML takes for letters.
_LAYOUT = re.compile(r"^[ \xa0-]*([\w.@-]+:[ \xa0]*)?", re.MULTILINE)
_MERGE, _NULL = "tag:yaml.org,2002:merge", "tag:yaml.org,2002:null"


@dataclass
class Document:
    path: Path
    lines: dict[Place, int] = field(default_factory=dict)

    def at(self, place: Place, problem: str) -> str:
        """A message for a mistake, at the line of the nearest thing that the file has."""
        while place and place not in self.lines:
            place = place[:-1]
        line = f", line {self.lines[place]}" if place else ""
        return printable(passwords.hidden(f"{self.path}{line}: {problem}"))

    def read(self) -> Any:
        if self.path.stat().st_size > MAX_BYTES:
            raise WorkauditError(self.at((), f"is larger than the limit of {MAX_BYTES >> 10} KiB. Is it a config?"))
        try:
            text = _LAYOUT.sub(lambda match: match[0].replace("\xa0", " "), self.path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise WorkauditError(self.at((), "is not UTF-8 text. Save it as UTF-8")) from None
        try:
            root = yaml.compose(text, yaml.SafeLoader)
            if _has_too_many_values(root):
                raise WorkauditError(self.at((), f"has more values than the limit of {MAX_VALUES:,}, with its aliases"))
            return {} if root is None else self._value(root, ())
        except yaml.MarkedYAMLError as error:  # Its own message quotes the line, which may hold a password.
            self.lines["",] = line = error.problem_mark.line + 1 if error.problem_mark else 1
            advice = _likely_fix("".join(text.splitlines()[line - 1 : line]))
            raise WorkauditError(self.at(("",), f"is not valid YAML: {error.problem}. {advice}")) from None
        except (yaml.YAMLError, RecursionError):
            raise WorkauditError(self.at((), "is not valid YAML")) from None

    def _value(self, node: yaml.Node, place: Place) -> Any:
        if place[:1] == ("vars",) and isinstance(node, yaml.ScalarNode) and "${" not in node.value:
            # These are dbt's, and have YAML's types. JSON, which carries them there, has no times.
            return node.value if node.tag.endswith("timestamp") else yaml.SafeLoader("").construct_object(node)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            self.lines |= {(*place, at): item.start_mark.line + 1 for at, item in enumerate(node.value)}
            return [self._value(item, (*place, at)) for at, item in enumerate(node.value)]
        if node.tag == _NULL:
            return None
        return _VARIABLE.sub(lambda match: self._variable(match, place), node.value)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        seen: dict[str, int] = {}
        for key, _ in node.value:
            self.lines[here := (*place, str(key.value))] = line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise WorkauditError(self.at(here, "a key must be a plain word. Quote a value that has braces"))
            # YAML would keep the last, and a source would go unaudited.
            if key.value in seen and key.tag != _MERGE:
                raise WorkauditError(self.at(here, f'"{key.value}" is also on line {seen[key.value]}. Keep one'))
            seen[key.value] = line
        yaml.SafeLoader("").flatten_mapping(node)
        return {key.value: self._value(value, (*place, key.value)) for key, value in node.value}

    def _variable(self, match: re.Match[str], place: Place) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        if (value := os.environ.get(name) or default) is None:
            raise WorkauditError(self.at(place, f"the environment variable {name} is not set, or is empty"))
        return value


def _has_too_many_values(root: yaml.Node | None) -> bool:
    """An alias counts as all that it stands for, each time."""
    nodes = [root]
    for node in nodes:
        if isinstance(node, yaml.CollectionNode):
            nodes += (item[1] if isinstance(item, tuple) else item for item in node.value)
        if len(nodes) > MAX_VALUES:
            return True
    return False


def _likely_fix(line: str) -> str:
    if "\t" in line:
        return "Indent with spaces, not tabs"
    if re.search(r"[{\[].*\$\{|: +[*@%`]", line):
        return 'Put quotes around the value, as in "${NAME}" or "*.csv"'
    return "Check the indentation, brackets and quotes here and on the line above"
