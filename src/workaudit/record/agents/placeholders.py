"""What frameworks give a model in place of the result of a call that never returned."""

import re

# How such a text begins. DuckDB reads this pattern too.
PLACEHOLDER = (
    r"(?i:\W{0,2}(?:"
    r"(?:the )?tool (?:call |execution )?(?:\S+ with id \S+ )?(?:was )?"
    r"(?:cancell?ed|interrupted|aborted|not executed|did not complete|could not be executed)"
    r"|(?:\w+\] )?missing tool result|tool result missing|multiple handoffs detected"
    r"))"
)
_PATTERN = re.compile(PLACEHOLDER)


def is_placeholder(answer: object) -> bool:
    return isinstance(answer, str) and _PATTERN.match(answer) is not None
