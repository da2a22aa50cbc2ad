
// Ages that stay current, and a page that says when it is old or its server is gone.

const POLL_MS = 2000;
// The server's clock decides, where there is one.
let clockOffset = isLive ? Date.parse(main.dataset.now) - Date.now() : 0;
let isAsking = false;

// A part as it was served, apart from what only the clock changes.
const served = (part) => part.outerHTML.replace(/(<span class="age"[^>]*>)[^<]*/g, "$1");
const lastServed = new Map(all("[data-part]").map((part) => [part.id, served(part)]));

function tick() {
  const now = Date.now() + clockOffset;
  for (const age of all(".age")) {
    const seconds = (now - Date.parse(age.dataset.since)) / 1000;
    const units = [["days", 86400], ["h", 3600], ["min", 60]];
    const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= 2 * size) ?? ["s", 1];
    const text = `${Math.floor(Math.abs(seconds) / size).toLocaleString("en")} ${unit} ${seconds > -1 ? "ago" : "in the future"}`;
    if (age.textContent !== text) age.textContent = text;
  }
  for (const held of all(".held")) held.hidden = Date.parse(held.dataset.until) <= now;
  const isOld = main.classList.toggle("old", main.classList.contains("gone") || Date.parse(main.dataset.trustedUntil) < now);
  document.title = `${isOld ? "Out of date" : document.querySelector("h1").textContent} · workaudit`;
}

// What the reader has opened, focused or typed stays as it is.
function replacePart(part) {
  const old = document.getElementById(part.id), focused = document.activeElement;
  lastServed.set(part.id, served(part));
  for (const details of all("details", part)) details.open = document.getElementById(details.id)?.open ?? details.open;
  old.replaceWith(part);
  if (focused.isConnected) return;
  const target = (link) => link.dataset.decide ?? link.getAttribute("href");
  const sameLink = all("a", part).find((link) => target(link) === target(focused));
  (document.getElementById(focused.id) ?? sameLink)?.focus({ preventScroll: true });
}

async function poll() {
  if (isAsking) return;
  isAsking = true;
  const query = String(wanted());
  try {
    const response = await fetch(`${location.pathname}?${query}`, {
      cache: "no-store", headers: { "If-None-Match": main.dataset.version }, signal: AbortSignal.timeout(ANSWER_MS),
    });
    if (response.status !== 304) {
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main[data-version]");
      if (!fresh) throw new Error("An error, or a proxy's own page");
      all("[data-part]", fresh).filter((part) => served(part) !== lastServed.get(part.id)).forEach(replacePart);
      Object.assign(main.dataset, fresh.dataset);
      main.className = fresh.className;
      clockOffset = Date.parse(main.dataset.now) - Date.now();
      filterFromAddress();
    }
    main.classList.remove("gone");
  } catch {
    main.classList.add("gone");
  }
  isAsking = false;
  tick();
  if (query !== String(wanted())) poll();
}

function wake() {
  filterFromAddress();
  tick();
  if (isLive) poll();
}

wake();
addEventListener("pageshow", wake);
document.addEventListener("visibilitychange", wake);
setInterval(tick, 1000);
if (isLive) setInterval(poll, POLL_MS);
