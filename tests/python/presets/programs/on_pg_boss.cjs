const { existsSync, writeFileSync } = require("node:fs");
const PgBoss = require("pg-boss");

(async () => {
  const boss = new PgBoss(process.env.DATABASE_URL);
  await boss.start();
  for (const name of ["fine", "flaky", "broken", "killed", "waiting", "removed"]) {
    await boss.createQueue(name);
    const id = await boss.send(name, {}, { retryLimit: 1 });
    if (name === "removed") await boss.cancel(name, id);
    if (name === "waiting") continue;
    await boss.work(name, { pollingIntervalSeconds: 0.5 }, async () => {
      const isFirst = !existsSync(name);
      writeFileSync(name, "");
      if (name === "broken" || (name === "flaky" && isFirst)) throw new Error("declined");
      if (name === "killed") await new Promise(() => {});
    });
  }
})();
