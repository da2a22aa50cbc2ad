"""Make a store, or bring one up to date, in one transaction."""

import re
import secrets
from collections.abc import Mapping
from typing import Any

from workaudit.guard.keys.intent import names_text, read_label
from workaudit.guard.keys.likeness import likeness_of_label, scope_likeness

FORMAT_VERSION = 3
ROWS_AT_ONCE = 20_000


def upgrade(connection: Any, sql: Mapping[str, str], found: int) -> None:
    """A new store is made in format 1, and upgraded like any other."""
    if not found:
        connection.execute(sql["create_attempts"])
        connection.execute(sql["create_store"])
        connection.execute(sql["describe_store"], {"salt": secrets.token_hex(16)})
    for version in range(max(found, 1) + 1, FORMAT_VERSION + 1):
        for step in re.split(r";\n\s*\n", sql[f"upgrade_to_{version}"]):
            connection.execute(step)
    salt = bytes.fromhex(connection.execute(sql["read_store"]).fetchone()[1])
    # Rows of format 1 have no likeness, and only their labels say what their tools' keys were.
    while rows := connection.execute(sql["rows_of_format_1"], {"rows": ROWS_AT_ONCE}).fetchall():
        keys, updates = set(), []
        for key, seat, state, tool, scope, label in rows:
            likeness = "" if state == "refused" else likeness_of_label(tool, label, salt)
            updates.append({"key": key, "seat": seat, "likeness": likeness and likeness + scope_likeness(scope, salt)})
            keys.add((tool, names_text(read_label(label))))
        connection.cursor().executemany(sql["set_likeness"], updates)
        for tool, names in keys:
            connection.execute(sql["define"], {"tool": tool, "part": f"key {names}", "value": names})
