"""What guard.mcp and the proxy share: one server's tools, and results in the protocol's own JSON."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from workaudit.guard.errors import ReturnedError, StoreUnavailable
from workaudit.guard.frameworks.named import Arguments, NamedTools, NotRunError, Offer, RefusalError, Schema
from workaudit.guard.keys.marks import mark
from workaudit.guard.keys.values import digest
from workaudit.text import printable

REPLAYED = "workaudit/replayed"


class Server:
    """`address` is all that is known of where it is and who calls it. `build` makes a result of its JSON."""

    def __init__(
        self,
        named: NamedTools,
        name: str,
        address: Mapping[str, Any],
        schemas: Mapping[str, Schema],
        build: Callable[[dict[str, Any]], Any],
    ) -> None:
        named.expect(schemas, are_all=True)
        self.schemas, self._named, self._build = schemas, named, build
        self._name, self._address = printable(name), address
        # Whether its tools are to be listed again.
        self.may_have_changed = False
        self._offers: dict[str, Offer] = {}
        # With an empty registry, a schema's $ref is never fetched.
        self._validators = {
            tool: validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
            for tool, schema in schemas.items()
            if tool in named
        }

    async def call(self, tool: str, arguments: Arguments, run: Callable[[], Awaitable[Any]]) -> Any:
        if problem := self._problem(tool, arguments):
            self.may_have_changed = True
            return self._error(f"{tool} was not run: {problem}. Correct the arguments and call it again.")
        try:
            if tool not in self._offers:
                alias = await asyncio.to_thread(self._alias, tool)
                self._offers[tool] = Offer(self.schemas[tool], self._say_replayed, server=self._name, alias=alias)
            context = {"server": {"name": self._name, **self._address}}
            return await self._named.guarded(tool, self._offers[tool])(arguments, run, context)
        except NotRunError as answer:
            return answer.result
        except (RefusalError, StoreUnavailable) as refusal:
            cause = refusal.__cause__ and refusal.__cause__.__cause__
            said = _as_json(cause.result).get("content", []) if isinstance(cause, ReturnedError) else []
            return self._error(str(refusal), *said)

    def _problem(self, tool: str, arguments: Arguments) -> str | None:
        """A server's own rejection would not prove that nothing was done, so a call that deserves one is not sent."""
        with suppress(Exception):  # The schema is the server's, and may be one that only it can read.
            sent = json.loads(json.dumps(arguments))
            if error := best_match(self._validators[tool].iter_errors(sent)):
                rule = f"{error.validator}: {json.dumps(error.validator_value)[:200]}"
                return f"{error.json_path.removeprefix('$.').replace('$', 'its input')} does not meet {rule}"
        return None

    def _alias(self, tool: str) -> str:
        """The first server to offer a tool keeps its name. A server that is renamed where it is keeps what it had."""
        store = self._named.store

        def first(part: str, value: str) -> str:
            store.write("define", {"tool": tool, "part": part, "value": value})
            known: dict[str, str] = dict(store.read("find_definition", {"tool": tool}))
            return known[part]

        alias = tool if first("server", self._name) in ("", self._name) or not self._name else f"{self._name}/{tool}"
        address, _ = mark(dict(self._address))
        return first(f"server at {digest(address, store.salt)}", alias) if address else alias

    def _error(self, text: str, *more: object) -> Any:
        return self._build({"content": [_text(text), *more], "isError": True, "resultType": "complete"})

    def _say_replayed(self, result: Any, notice: str) -> Any:
        answer = {"resultType": "complete"} | _as_json(result)
        if "content" in answer:
            answer["content"] = [*answer["content"], _text(notice)]
        return self._build(answer | {"_meta": {**answer.get("_meta", {}), REPLAYED: True}})


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _as_json(result: Any) -> dict[str, Any]:
    if hasattr(result, "model_dump"):
        result = result.model_dump(by_alias=True, mode="json", exclude_none=True)
    if isinstance(result, dict) and (isinstance(result.get("content"), list) or {"task", "resultType"} & {*result}):
        return result
    # A person or a reconcile callback gave it. Python's SDK declares any other value as {"result": ...}.
    text = result if isinstance(result, str) else json.dumps(result, default=str)
    return {"content": [_text(text)], "structuredContent": result if isinstance(result, dict) else {"result": result}}
