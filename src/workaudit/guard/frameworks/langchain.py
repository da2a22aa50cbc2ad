"""Middleware for LangChain's create_agent, and for LangGraph's ToolNode.

It hands on a guarded copy of the tool. So the guard is beneath every other middleware, whatever their order.
"""

import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.store.base import BaseStore
from langgraph.types import Command
from pydantic import ValidationError

from workaudit.guard.frameworks.given import CONFIG, carried_by
from workaudit.guard.frameworks.named import NamedTools, NotRunError, Offer, RefusalError
from workaudit.guard.frameworks.tool_messages import readdress, refusal_message, tool_messages
from workaudit.guard.tool import says_it_is_an_error


class GuardMiddleware(AgentMiddleware[Any, Any]):
    def __init__(self, tools: NamedTools) -> None:
        self._named = tools

        class GuardedRequest(ToolCallRequest):
            """Later middleware may give it another tool."""

            def __setattr__(self, name: str, value: Any) -> None:
                is_due = name == "tool" and value is not None and value.name in tools and "invoke" not in vars(value)
                super().__setattr__(name, _GuardedTool(value, tools).copy if is_due else value)

        self._request = GuardedRequest

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if offered := getattr(request.runtime, "tools", None):
            self._named.expect([tool.name for tool in offered], are_all=False)
        return handler(self._request(request.tool_call, request.tool, request.state, request.runtime))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        return await self.wrap_tool_call(request, handler)


class _GuardedTool:
    def __init__(self, tool: BaseTool, tools: NamedTools) -> None:
        self._tool, self._named = tool, tools
        self._schema = convert_to_openai_function(tool).get("parameters", {})
        # Here, a mistake in the set-up is raised where no retry can turn it into a message.
        tools.guarded(tool.name, self._offer(is_async=True))
        self.copy = tool.model_copy()
        vars(self.copy).update(invoke=self.invoke, ainvoke=self.ainvoke)

    def invoke(self, call: Any, config: Any = None, **options: Any) -> Any:
        arguments, context = self._split(call, config)

        def run() -> Any:
            with self._validation(arguments):
                return self._if_it_ran(arguments, self._tool.invoke(call, config, **options))

        try:
            guarded = self._named.guarded(self._tool.name, self._offer(is_async=False), is_async=False)
            return readdress(guarded(arguments, run, context), call["id"])
        except (NotRunError, RefusalError) as stop:
            return _answer(call, stop)

    async def ainvoke(self, call: Any, config: Any = None, **options: Any) -> Any:
        arguments, context = self._split(call, config)

        async def run() -> Any:
            with self._validation(arguments):
                return self._if_it_ran(arguments, await self._tool.ainvoke(call, config, **options))

        try:
            guarded = self._named.guarded(self._tool.name, self._offer(is_async=True))
            return readdress(await guarded(arguments, run, context), call["id"])
        except (NotRunError, RefusalError) as stop:
            return _answer(call, stop)

    def _offer(self, *, is_async: bool) -> Offer:
        tool, cls = self._tool, type(self._tool)
        if isinstance(tool, StructuredTool | Tool):
            origin = (is_async and tool.coroutine) or tool.func or tool.coroutine
        else:
            origin = cls._arun if is_async and cls._arun is not BaseTool._arun else cls._run
        return Offer(self._schema, _say_replayed, origin)

    def _split(self, call: Any, config: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """What the model gave, and the context: what was injected, and the fields of a tool's own class."""
        tool, arguments, context = self._tool, {}, {CONFIG: config}
        declared = getattr(tool.args_schema, "model_fields", ())
        for name, value in call["args"].items():
            is_hidden = name in declared and name not in self._schema.get("properties", ())
            if not is_hidden and not isinstance(value, ToolRuntime):
                arguments[name] = value
            elif not isinstance(value, BaseStore) and name != "messages":
                context |= carried_by(value) or {name: value}
        if not isinstance(tool, StructuredTool | Tool):
            own = {name: value for name, value in vars(tool).items() if name not in BaseTool.model_fields}
            context["self"] = own | (tool.__pydantic_private__ or {})
        return arguments, context

    @contextmanager
    def _validation(self, arguments: dict[str, Any]) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            if self._rejects(arguments):
                raise NotRunError(error) from None
            raise

    def _if_it_ran(self, arguments: dict[str, Any], result: Any) -> Any:
        if says_it_is_an_error(result) and self._rejects(arguments):
            raise NotRunError(result)
        return result

    def _rejects(self, arguments: dict[str, Any]) -> bool:
        """Injected arguments are absent here, so only an error in one that the model gave counts."""
        try:
            if validate := getattr(self._tool.args_schema, "model_validate", None):
                validate(arguments)
        except ValidationError as invalid:
            return any(error["loc"] and error["loc"][0] in arguments for error in invalid.errors())
        return False


def _answer(call: Any, stop: NotRunError | RefusalError) -> Any:
    if isinstance(stop, RefusalError):
        return refusal_message(str(stop), call)
    if isinstance(stop.result, Exception):
        raise stop.result
    return stop.result


def _say_replayed(result: Any, notice: str) -> Any:
    if not any(tool_messages(result)) and not isinstance(result, Command):
        # A person or a reconcile callback gave it.
        result = ToolMessage(result if isinstance(result, str) else json.dumps(result, default=str), tool_call_id="")
    for own in list(tool_messages(result))[-1:]:
        is_text = isinstance(own.content, str)
        own.content = f"{own.content}\n\n{notice}" if is_text else [*own.content, {"type": "text", "text": notice}]
    return result
