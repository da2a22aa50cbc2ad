"""A pydantic-ai toolset. Its outside knows the tools' names, and the guard is at its leaves, beneath any wrapper."""

from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import ApprovalRequired, ModelRetry, RunContext, ToolReturn
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

from workaudit.guard.frameworks.named import NamedTools, Offer, RefusalError
from workaudit.guard.keys.values import fields_of

_HAS_LEAF = "workaudit_leaf"


@dataclass
class _Leaf(WrapperToolset[Any]):
    named: NamedTools
    # The name that the model called. A wrapper in between may have given the tool a prefix.
    called: ContextVar[str]

    @property
    def id(self) -> str | None:
        return self.wrapped.id

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            name: replace(t, tool_def=replace(t.tool_def, metadata={**(t.tool_def.metadata or {}), _HAS_LEAF: True}))
            for name, t in (await super().get_tools(ctx)).items()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        async def run() -> Any:
            try:
                return await self.wrapped.call_tool(name, tool_args, ctx, tool)
            except ModelRetry as retry:
                # The toolset's own timeout, which no declaration makes harmless.
                if isinstance(retry.__context__, TimeoutError):
                    raise TimeoutError from retry
                raise

        if (called := self.called.get(name)) not in self.named:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        schema = tool.tool_def.parameters_json_schema
        arguments: Any = tool_args
        if len(tool_args) == 1 and tool_args.keys().isdisjoint(schema.get("properties", tool_args)):
            # A function's one model parameter is shown to the model as that model's fields.
            arguments = fields_of(*tool_args.values()) or tool_args
        origin = _function_of(tool)
        context = {"deps": ctx.deps, "server": None if origin else {"toolset": self.wrapped}}
        try:
            return await self.named.guarded(called, Offer(schema, _say_replayed, origin))(arguments, run, context)
        except RefusalError as refusal:
            return str(refusal)


@dataclass
class GuardedToolset(WrapperToolset[Any]):
    named: NamedTools
    called: ContextVar[str]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        self.named.expect(tools, are_all=False)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        # A wrapper may offer a tool of its own, which reaches no leaf.
        has_leaf = _HAS_LEAF in (tool.tool_def.metadata or ())
        inner = self.wrapped if has_leaf else _Leaf(self.wrapped, self.named, self.called)
        outer = self.called.set(name)
        try:
            return await inner.call_tool(name, tool_args, ctx, tool)
        finally:
            self.called.reset(outer)


def guard_toolset(toolset: Any, tools: NamedTools) -> GuardedToolset:
    # As toolset.approval_required() raises it, before the tool is called.
    tools.harmless = [ApprovalRequired]
    called: ContextVar[str] = ContextVar("workaudit_called")
    return GuardedToolset(toolset.visit_and_replace(lambda leaf: _Leaf(leaf, tools, called)), tools, called)


def _function_of(tool: Any) -> Any:
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    return getattr(getattr(getattr(tool, "call_func", None), "__self__", None), "function", None)


def _say_replayed(result: Any, notice: str) -> Any:
    if isinstance(result, ToolReturn):
        return replace(result, return_value=_say_replayed(result.return_value, notice))
    if isinstance(result, str):
        return f"{result}\n\n{notice}"
    return [*result, notice] if isinstance(result, list) else [result, notice]
