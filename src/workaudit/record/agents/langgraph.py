"""A compiled LangGraph graph, with its subgraphs and tools."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, nullcontext, suppress
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config
from langgraph._internal._config import ensure_config, merge_configs
from langgraph.callbacks import GraphCallbackHandler
from langgraph.constants import END
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command, Send, StateSnapshot

from workaudit.record.agents.placeholders import is_placeholder
from workaudit.record.agents.work import Ending, Work, asker, ending_of, id_of
from workaudit.record.libraries.hooks import harmless
from workaudit.record.recorder import Recorder

# LangGraph copies a run's metadata into its checkpoints, where the process that resumes it finds the id.
_RUN = "workaudit_run"


def connect(recorder: Recorder, graph: Any) -> Any:
    plain: Any = getattr(graph, "_unrecorded", type(graph))

    def stream(self: Any, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        whole, state = ensure_config(self.config, config), None
        if _is_within_a_run(whole):
            yield from plain.stream(self, input, config, **options)
            return
        with suppress(ValueError, KeyError):  # It has no checkpointer, or no thread.
            state = earlier = self.get_state(whole)
            while _is_edit(earlier):
                earlier = self.get_state(earlier.parent_config)
            state = state._replace(metadata=earlier.metadata)
        with Tracker(recorder, self.name, whole, input, state).tracking() as own:
            yield from plain.stream(self, input, merge_configs(config, own), **options)

    async def astream(
        self: Any, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        whole, state = ensure_config(self.config, config), None
        if _is_within_a_run(whole):
            tracking: Any = nullcontext()
        else:
            with suppress(ValueError, KeyError):
                state = earlier = await self.aget_state(whole)
                while _is_edit(earlier):
                    earlier = await self.aget_state(earlier.parent_config)
                state = state._replace(metadata=earlier.metadata)
            tracking = Tracker(recorder, self.name, whole, input, state).tracking()
        with tracking as own:
            async with aclosing(plain.astream(self, input, merge_configs(config, own), **options)) as chunks:
                async for chunk in chunks:
                    yield chunk

    # Every way to run a graph comes down to these two. A subclass keeps them through with_config().
    recorded = graph.copy()
    recorded.__class__ = type(plain.__name__, (plain,), {"stream": stream, "astream": astream, "_unrecorded": plain})
    return recorded


def _is_within_a_run(config: RunnableConfig) -> bool:
    callbacks: Any = config.get("callbacks") or ()
    return any(isinstance(one, Tracker) and one.run.is_held for one in getattr(callbacks, "handlers", callbacks))


def _is_edit(state: StateSnapshot) -> bool:
    metadata = state.metadata or {}
    return bool(state.parent_config) and metadata.get("source") in ("update", "fork") and _RUN not in metadata


def _messages(value: Any, depth: int = 0) -> list[Any]:
    """Those of a state or an update, under whichever keys."""
    if isinstance(value, Command):
        value = value.update
    if isinstance(value, AIMessage | ToolMessage):
        return [value]
    if isinstance(value, list | tuple) and value and isinstance(value[-1], AIMessage | ToolMessage):
        return list(value)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if hasattr(value, "messages"):
        parts = [value.messages]
    return [message for part in parts for message in _messages(part, depth + 1)] if depth < 2 else []


def _last_exchange(value: Any) -> tuple[AIMessage | None, dict[str, ToolMessage]]:
    """The model's last reply, if only answers follow it, and those answers."""
    answers: dict[str, ToolMessage] = {}
    for message in reversed(_messages(value)):
        if not isinstance(message, ToolMessage):
            return message if isinstance(message, AIMessage) else None, answers
        answers[message.tool_call_id] = message
    return None, answers


def _ending(error: BaseException) -> Ending:
    if isinstance(error, GraphBubbleUp):
        return "completed" if isinstance(error, ParentCommand) else "paused"
    return ending_of(error)


class Tracker(GraphCallbackHandler):
    """Follows one run. A call is asked for once it enters the state, which a model's structured output never does."""

    run_inline = True

    def __init__(
        self, recorder: Recorder, task: str, config: RunnableConfig, input: Any, state: StateSnapshot | None
    ) -> None:
        self.harmless, self.is_paused = harmless(recorder), False
        earlier = (state.metadata or {}).get(_RUN) if state and state.tasks else None
        is_resumed = input is None or isinstance(input, Command)
        self.run = Work.run(recorder, task, str(earlier) if earlier and is_resumed else None)
        self.thread = str(config.get("configurable", {}).get("thread_id") or self.run.id)
        # By LangChain's id for each runnable: the work that it is part of, and its name and parent.
        self.scopes: dict[UUID | None, Work] = {None: self.run}
        self.chains: dict[UUID | None, tuple[str, UUID | None]] = {}
        self.graphs: dict[UUID | None, Work] = {}
        self.nodes: set[UUID] = set()
        self.known: set[str] = set()
        self.hand_offs: list[tuple[set[str], Work]] = []
        with self.harmless:
            self.expect(self.run, state and state.values)
            self.answer(self.run, input)
            if not is_resumed:
                for request in list(self.run.calls):
                    self.run.answer(request, "unanswered")
                if earlier and state and state.interrupts:
                    recorder.ended(earlier, "cancelled")

    @contextmanager
    def tracking(self) -> Iterator[RunnableConfig]:
        ending: Ending = "completed"
        try:
            yield {"callbacks": [self], "metadata": {_RUN: self.run.id}}
        except GeneratorExit:  # The caller has read enough.
            ending = "cancelled"
            raise
        except BaseException as error:
            ending, self.is_paused = _ending(error), False
            raise
        finally:
            for _, call in self.hand_offs if self.is_paused else ():
                call.end("completed")  # The checkpoint holds it.
            for work in [*reversed(self.graphs.values()), self.run]:
                work.end("paused" if self.is_paused else ending if work is self.run else "unanswered")

    def expect(self, scope: Work, state: Any, only: str | None = None) -> list[Work]:
        """The calls in the state that have no answer, and that this run has not seen before."""
        reply, answers = _last_exchange(state)
        asked: list[Any] = [*reply.tool_calls, *reply.invalid_tool_calls] if reply else []
        calls = []
        for call in asked:
            request = call["id"] or ""
            work_id = id_of(request, self.thread, reply and reply.id)
            if (
                request not in answers
                and only in (None, request)
                and not (reply and reply.id and work_id in self.known)
            ):
                self.known.add(work_id)
                calls.append(scope.expect(request, work_id, call["name"]))
        return calls

    def answer(self, scope: Work, update: Any) -> None:
        for request, message in _last_exchange(update)[1].items():
            owner = scope if request in scope.calls else self.run
            ending: Ending = "failed" if message.status == "error" else "completed"
            owner.answer(request, "unanswered" if is_placeholder(message.content) else ending)

    def on_interrupt(self, event: Any) -> None:
        self.is_paused = self.is_paused or self.graphs.get(event.run_id, self.run) is self.run

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **about: Any) -> None:
        with self.harmless:
            parent = about.get("parent_run_id")
            parent = parent if parent in self.scopes else None
            if any(tag.startswith("graph:step:") for tag in about.get("tags") or ()):
                if parent not in self.graphs:
                    self.graphs[parent] = self.scopes[parent] = self.delegate(parent, about["metadata"])
                self.nodes.add(run_id)
                self.answer(self.scopes[parent], inputs)
                self.expect(self.scopes[parent], inputs)
                for targets, call in list(self.hand_offs):
                    if about["name"] in targets:
                        call.end("completed")
            self.scopes[run_id], self.chains[run_id] = self.scopes[parent], (about.get("name") or "", parent)

    def delegate(self, graph: UUID | None, metadata: dict[str, Any]) -> Work:
        """A graph shows itself by its first node."""
        (task, caller), outer = self.chains.get(graph, ("", None)), self.scopes[graph]
        if caller is None:
            return self.run
        if outer.is_executing:
            return Work(outer.recorder, outer.name_a_run(task), task, outer.id).start()
        place = metadata["langgraph_checkpoint_ns"].rpartition("|")[0]
        task = self.chains[caller][0] if task == "LangGraph" else task
        return Work(outer.recorder, id_of(task, self.thread, place), task, outer.id).start()

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        with self.harmless:
            if run_id in self.nodes or run_id in self.graphs:
                self.answer(self.scopes[run_id], outputs)
            if run_id in self.nodes:
                for call in self.expect(self.scopes[run_id], outputs):
                    call.start()
            self.leave(run_id, "completed")

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        with self.harmless:
            self.is_paused = self.is_paused or (run_id in self.nodes and _ending(error) == "paused")
            self.leave(run_id, _ending(error))

    def leave(self, run_id: UUID, ending: Ending) -> None:
        self.nodes.discard(run_id)
        self.chains.pop(run_id, None)
        self.scopes.pop(run_id, None)
        if (graph := self.graphs.pop(run_id, self.run)) is not self.run:
            # The graph around it may yet carry out what it asked for.
            for request, call in list(graph.calls.items()) if ending == "completed" else ():
                if call.is_held and request not in self.run.calls:
                    self.run.calls[request] = graph.calls.pop(request)
            graph.end(ending)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **about: Any) -> None:
        with self.harmless:
            scope = self.scopes[run_id] = self.scopes.get(about.get("parent_run_id"), self.run)
            self.chains[run_id] = (serialized["name"], about.get("parent_run_id"))
            if request := about.get("tool_call_id"):
                if request not in scope.calls and request not in self.run.calls:
                    self.expect(scope, _state_of_this_node(), only=request)
                call = scope.calls.get(request) or self.run.calls.get(request)
                call = call or scope.expect(request, id_of(request, run_id), serialized["name"])
                if not call.is_executing:  # Else one tool has passed its call on to another.
                    call.is_executing = True
                    self.scopes[run_id] = self.graphs[run_id] = call.start()
                    asker.set(call)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        with self.harmless:
            goto = output.goto if isinstance(output, Command) else ()
            steps = [goto] if isinstance(goto, str | Send) else goto
            targets = {step.node if isinstance(step, Send) else step for step in steps} - {END}
            if targets and run_id in self.graphs:
                self.hand_offs.append((targets, self.graphs.pop(run_id)))  # It is owed until that node starts.
            self.leave(run_id, "failed" if getattr(output, "status", None) == "error" else "completed")

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        with self.harmless:
            self.leave(run_id, _ending(error))


def _state_of_this_node() -> Any:
    """A tool's node is given only its call, and a subgraph that a tool resumes is not in the graph's state."""
    read = (var_child_runnable_config.get() or {}).get("configurable", {}).get("__pregel_read")
    return read and read(list(read.args[1]), False)
