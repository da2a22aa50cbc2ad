"""A supervisor and three agents on a scripted model. Nothing leaves the machine.

    pip install openai-agents
    python examples/fleet/run.py

On the first ticket, the supervisor hands off to billing and to shipping at once, and the SDK drops the second.
Billing's refund loses its reply, and is made again. On the second ticket, the warehouse agent's process is killed.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from workaudit import Recorder

LEASE_SECONDS = 2
refunds: list[str] = []


@function_tool
def refund(order_id: str) -> str:
    refunds.append(order_id)
    if len(refunds) == 1:
        raise TimeoutError("The refund was made, and its reply was lost.")
    return f"refund r-{len(refunds)}"


@function_tool
def count_stock(sku: str) -> str:
    os.kill(os.getpid(), signal.SIGKILL)
    return "unreachable"


def scripted(*replies: dict[str, dict[str, str]]) -> ScriptedModel:
    """In each reply the model calls these tools, with these arguments. Then it says that it is done."""
    steps = [
        [function_call(tool, arguments, call_id=f"{tool}-{turn}") for tool, arguments in reply.items()]
        for turn, reply in enumerate(replies, start=1)
    ]
    return ScriptedModel([*steps, [assistant_message("Done.")]])


def serve(ticket: str) -> None:
    set_tracing_disabled(True)
    Recorder("fleet", lease=LEASE_SECONDS).openai_agents()  # The one line.

    billing = Agent("billing", tools=[refund], model=scripted(*[{"refund": {"order_id": "o-1042"}}] * 2))
    shipping = Agent("shipping", model=scripted())
    warehouse = Agent("warehouse", tools=[count_stock], model=scripted({"count_stock": {"sku": "lamp"}}))
    plans = {
        "damaged": {"transfer_to_billing": {}, "transfer_to_shipping": {}},
        "restock": {"ask_warehouse": {"input": "How many lamps are left?"}},
    }
    tools = [warehouse.as_tool("ask_warehouse", "Ask about stock.")]
    supervisor = Agent("supervisor", handoffs=[billing, shipping], tools=tools, model=scripted(plans[ticket]))
    result = Runner.run_sync(supervisor, f"Ticket: {ticket}")
    Path("transcript.json").write_text(json.dumps(result.to_input_list()))
    print(f"The supervisor's answer to the ticket {ticket!r}: {result.final_output}")


def workaudit(*arguments: str) -> None:
    print(f"\n$ workaudit {' '.join(arguments)}", flush=True)
    subprocess.run([sys.executable, "-m", "workaudit", *arguments], check=False)


def main() -> None:
    script = Path(__file__).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for ticket in ("damaged", "restock"):
            subprocess.run([sys.executable, script, ticket], check=False)
        time.sleep(LEASE_SECONDS + 3)  # The audit judges up to 2 seconds ago.
        workaudit("audit", "fleet")
        workaudit("effects", "transcript.json", "--tool", "refund=order_id")
        os.chdir(script.parent)


if __name__ == "__main__":
    serve(sys.argv[1]) if sys.argv[1:] else main()
