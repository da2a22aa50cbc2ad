"""A pydantic-ai toolset."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

from workaudit.guard.frameworks.named import NamedTools, RefusalError
from workaudit.guard.keys.values import fields_of


@dataclass
class GuardedToolset(WrapperToolset[Any]):
    named: NamedTools

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        self.named.expect(tools, are_all=False)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        def run() -> Any:
            return self.wrapped.call_tool(name, tool_args, ctx, tool)

        if name not in self.named:
            return await run()
        schema = tool.tool_def.parameters_json_schema
        arguments: Any = tool_args
        if len(tool_args) == 1 and tool_args.keys().isdisjoint(schema.get("properties", tool_args)):
            # A function's one model parameter is shown to the model as that model's fields.
            arguments = fields_of(*tool_args.values()) or tool_args
        try:
            return await self.named.guarded(name, schema)(arguments, run)
        except RefusalError as refusal:
            return str(refusal)


def guard_toolset(toolset: Any, tools: NamedTools) -> GuardedToolset:
    # As toolset.approval_required() raises it, before the tool is called.
    tools.harmless = [ApprovalRequired]
    return GuardedToolset(toolset, tools)
