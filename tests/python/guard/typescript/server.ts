// A billing server that keeps its own ledger: server.mjs FOLDER [PORT]. A refund's memo says where it stalls.
import { appendFileSync, existsSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const [folder, port] = process.argv.slice(2);
const says = (text: string) => ({ content: [{ type: "text" as const, text }] });

async function stall(): Promise<void> {
  writeFileSync(`${folder}/stalling`, String(process.pid));
  renameSync(`${folder}/stalling`, `${folder}/stalled`);
  for (let tries = 0; tries < 6000 && !existsSync(`${folder}/go`); tries++) await sleep(20);
}

function billing(): McpServer {
  const server = new McpServer({ name: "billing", version: "1.0.0" });
  const inputSchema = z.object({ order_id: z.string(), amount: z.number().int(), memo: z.string().optional() });
  const outputSchema = z.object({ receipt: z.string() });
  server.registerTool("refund", { inputSchema, outputSchema }, async ({ order_id, amount, memo }, context) => {
    if (amount > 1000) return { ...says("More than the order's total"), isError: true };
    const progressToken = context.mcpReq._meta?.progressToken;
    if (progressToken !== undefined) {
      await context.mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress: 1 } });
    }
    if (memo === "stall before") await stall();
    appendFileSync(`${folder}/ledger`, `${order_id}\n`);
    if (memo === "stall after") await stall();
    if (memo === "fail after") throw new Error("The bank did not answer");
    const receipt = `receipt-${order_id}-${process.env.ACCOUNT ?? "main"}`;
    return { ...says(receipt), structuredContent: { receipt } };
  });
  server.registerTool("search", { annotations: { readOnlyHint: true } }, async (context) => {
    const { signal, notify, _meta } = context.mcpReq;
    const cancelled = new Promise((resolve) => signal.addEventListener("abort", resolve));
    await notify({ method: "notifications/progress", params: { progressToken: _meta!.progressToken!, progress: 1 } });
    await cancelled;
    writeFileSync(`${folder}/cancelled`, "");
    return says("too late");
  });
  server.registerResource("policy", "billing://policy", {}, async (uri) => ({
    contents: [{ uri: uri.href, text: "30 days ✓" }],
  }));
  server.registerPrompt("apologise", {}, async () => ({
    messages: [{ role: "user" as const, content: { type: "text" as const, text: "Say sorry." } }],
  }));
  return server;
}

if (port) {
  const handle = toNodeHandler(createMcpHandler(billing));
  createServer((request, response) => {
    if (request.headers.authorization === "Bearer hunter2") handle(request, response);
    else response.writeHead(401).end();
  }).listen(Number(port), "127.0.0.1", () => console.log("listening"));
} else {
  serveStdio(billing);
}
