// Records BullMQ's jobs for workaudit. The store should be another Redis than the queue's.
//   const recorder = new Recorder(new Redis(STORE));
//   const queue = recorder.queue(new Queue("mail", { connection }));
//   new Worker("mail", recorder.processor(async (job) => { ... }), { connection });
// A job that a flow or a scheduler adds does not pass through `queue`, so give those a queue of their own.
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";

const LEASE_MS = 1000 * Number(process.env.WORKAUDIT_LEASE_SECONDS ?? 60);
const PLACES = ["wait", "paused", "prioritized", "delayed", "waiting-children", "active"];
const PUT_BACK = ["DelayedError", "WaitingChildrenError", "RateLimitError"];
const time = (ahead = 0) => new Date(Date.now() + ahead).toISOString();

export class Recorder {
  #worker = `${hostname()}:${randomUUID()}`;
  #dropped;

  constructor(store) {
    this.store = store;
  }

  // `add` returns the job that already has a custom id, so only an id that the queue lacked is new work.
  queue(queue) {
    const [add, addBulk] = [queue.add.bind(queue), queue.addBulk.bind(queue)];
    const recorded = async (options, publish) => {
      const known = await Promise.all(options.map((one) => one?.jobId && queue.getJob(one.jobId)));
      const occurred_at = time();
      const jobs = await publish();
      for (const job of [jobs].flat().filter((_, at) => !known[at])) {
        const facts = { ...about(job), occurred_at, available_at: time(job.delay ?? 0) };
        await this.#write({ event: "accepted", ...facts }, { event: "enqueued", ...facts });
      }
      return jobs;
    };
    queue.add = (name, data, options) => recorded([options], () => add(name, data, options));
    queue.addBulk = (jobs) => recorded(jobs.map((job) => job.opts), () => addBulk(jobs));
    return queue;
  }

  // Around the work itself, so that a run which has lost its lock is still seen to complete.
  processor(work) {
    const lease = () => ({ worker_id: this.#worker, lease_expires_at: time(LEASE_MS) });
    setInterval(() => this.#write({ event: "heartbeat", ...lease() }), LEASE_MS / 6).unref();
    return async (job, token, signal) => {
      const run = { ...about(job), attempt_id: randomUUID() };
      await this.#write({ event: "started", ...run, ...lease() });
      let event = "completed";
      try {
        return await work(job, token, signal);
      } catch (error) {
        const hasTries = job.attemptsMade + 1 < job.opts.attempts && error?.name !== "UnrecoverableError";
        event = hasTries || PUT_BACK.includes(error?.name) ? "retried" : "failed";
        throw error;
      } finally {
        await this.#write({ event, ...run });
      }
    };
  }

  // It never throws, and waits a second at most. Events that the store did not take are reported with the next.
  #write(...events) {
    const dropped = this.#dropped;
    const lines = [...events, ...(dropped ? [dropped] : [])].map((one) => JSON.stringify({ occurred_at: time(), ...one }));
    this.#dropped = undefined;
    const written = this.store.xadd("workaudit:events", "*", "events", lines.join("\n") + "\n").catch(() => {
      this.#dropped = dropped ?? { event: "events_dropped", work_id: randomUUID(), occurred_at: time() };
    });
    return Promise.race([written, new Promise((done) => setTimeout(done, 1000).unref())]);
  }
}

function about(job) {
  const held_in = PLACES.map((place) => `${job.queueQualifiedName}:${place}`);
  return { namespace: job.queueName, work_id: job.id, task: job.name, queue: job.queueName, held_in };
}
