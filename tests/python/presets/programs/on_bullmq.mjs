// `add NAME...` adds jobs, and `work` runs them.
import { existsSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Recorder } from "../../../../examples/recorders/bullmq.mjs";

const require = createRequire(import.meta.url);
const { Queue, Worker } = require("bullmq");
const { Redis } = require("ioredis");
const [command, ...names] = process.argv.slice(2);
const connection = new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null });
const recorder = process.env.STORE && new Recorder(new Redis(process.env.STORE));

async function work({ name }) {
  const isFirst = !existsSync(name);
  writeFileSync(name, "");
  if (name === "broken" || (name === "flaky" && isFirst)) throw new Error("declined");
  if (name === "killed" || (name === "lagged" && isFirst)) await new Promise(() => {});
}

if (command === "add") {
  for (const name of names) {
    const plain = new Queue(name === "purged" ? name : "shop", { connection });
    const queue = recorder ? recorder.queue(plain) : plain;
    const options = { jobId: name, attempts: 2, backoff: name === "flaky" ? 100 : 0 };
    const job = await queue.add(name, {}, { ...options, delay: ["waiting", "removed"].includes(name) ? 864e5 : 0 });
    if (name === "removed") await job.remove();
  }
  process.exit();
}
const options = { connection, concurrency: 5, stalledInterval: 500 };
new Worker("shop", recorder ? recorder.processor(work) : work, options);
