// An MCP host that does as each line of its input says: host.mjs legacy|VERSION COMMAND...
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [version, command, ...args] = process.argv.slice(2);
const say = (value: object) => console.log(JSON.stringify(value));
const mode = version === "legacy" ? version : { pin: version };
const client = new Client({ name: "host", version: "1.0.0" }, { versionNegotiation: { mode } });
const transport = new StdioClientTransport({ command, args, env: process.env as Record<string, string> });
await client.connect(transport, { timeout: 300_000 });
say({ id: "pid", answer: transport.pid });

const requests = new Map<string, AbortController>();
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (method === "cancel") {
    requests.get(id)!.abort();
    continue;
  }
  requests.set(id, new AbortController());
  const onprogress = (answer: object) => say({ id: `progress of ${id}`, answer });
  (client as any)[method](params, { signal: requests.get(id)!.signal, timeout: 300_000, onprogress }).then(
    (answer: object) => say({ id, answer }),
    (error: Error) => say({ id, answer: { error: error.message } }),
  );
}
await client.close();
