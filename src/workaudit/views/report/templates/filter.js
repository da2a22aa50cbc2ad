"use strict";
// The filter, which is kept in the address, and the list that it gives. Without scripts the page shows all that it holds.
// A server filters every incident. A file, or a page that still waits for its server, filters those that it holds.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const main = document.querySelector("main");
const isLive = Boolean(main.dataset.version);
const form = document.getElementById("filter");
const rules = JSON.parse(form.dataset.rules);
const FIELDS = ["search", "source", "verdict", "task", "state"];
const OF_GROUP = ["task", "queue", "state", "acknowledged_by", "acknowledged_why", "acknowledged_until"];
const FIRST_ROWS = 3, FIRST_GROUPS = 20, MORE_ROWS = 100, ANSWER_MS = 10000;
const limits = new Map();
// The listed rows that Copy and Download take, and whether they are all that match.
let matching = [], isWhole = true;

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const quoted = (text) => /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
const asOptions = (values) => Object.entries(values).map(([name, value]) => `--${name}=${quoted(value)}`).join(" ");
const valuesOf = (element) => element.values ??= JSON.parse(element.dataset.row ?? element.dataset.group ?? element.dataset.kind);
const textsOf = (row) => row.texts ??= rules.searched.map((name) => valuesOf(row)[name]?.toLowerCase() ?? "");
const wanted = () => new URLSearchParams(
  FIELDS.map((name) => [name, name === "search" ? form.search.value.trim() : form[name].value]).filter(([, value]) => value),
);

// Shows a card's share of the matching rows, and returns how many incidents of it match, listed or not.
function showCard(card, found, isChosen, isSettled, filter) {
  const groups = all("[data-group]", card), limit = limits.get(card.id) ?? FIRST_ROWS, held = all("[data-row]", card).length;
  const counts = groups.map((group) => {
    if (isSettled || !filter.search) return isSettled || isChosen(group) ? valuesOf(group).total : 0;
    return found.filter((row) => OF_GROUP.every((name) => valuesOf(row)[name] === valuesOf(group)[name])).length;
  });
  const isNarrowed = groups.length ? filter.search || filter.task || filter.state : String(wanted()) && String(wanted()) !== "state=closed";
  let total = Number(card.dataset.total);
  if (!isSettled) total = !isChosen(card) ? 0 : isNarrowed ? Math.max(sum(counts), found.length) : total;

  let shown = 0, inShown = 0;
  groups.forEach((group, at) => {
    group.hidden = !counts[at] || ++shown > FIRST_GROUPS + limit - FIRST_ROWS;
    group.querySelector(".count").textContent = counts[at].toLocaleString("en");
    if (!group.hidden) inShown += counts[at];
  });
  for (const rest of all(".other-groups", card)) {
    Object.assign(rest, { hidden: inShown >= total, textContent: `And ${(total - inShown).toLocaleString("en")} more, in smaller groups.` });
  }
  found.slice(limit).forEach((row) => row.hidden = true);
  card.hidden = !total;
  card.querySelector("h3 .count").textContent = counted(total, card.dataset.noun);
  Object.assign(card.querySelector(".more"), {
    hidden: found.length <= limit, textContent: `Show ${Math.min(found.length - limit, MORE_ROWS)} more`,
  });
  for (const details of all("details.take", card)) {
    details.hidden = false;
    details.querySelector("code").textContent =
      `workaudit acknowledge --all ${asOptions({ ...filter, ...valuesOf(card) })} --for=4h --by=WHO --why=TEXT`;
  }
  // A search cannot see the rows that a file leaves out, and closed incidents have no groups to count them by.
  const isBlind = !isSettled && isNarrowed && (filter.search || !groups.length) && isChosen(card);
  return { card, found, total, unseen: isBlind ? Number(card.dataset.total) - held : 0 };
}

function applyFilter() {
  const filter = Object.fromEntries(wanted()), { search = "", ...chosen } = filter, list = document.getElementById("kinds");
  const text = search.toLowerCase(), isFiltered = String(wanted()) !== "", rows = all("[data-row]");
  const served = JSON.parse(list.dataset.wanted), isSettled = FIELDS.every((name) => served[name] === filter[name]);
  const valueOf = (element, name) => valuesOf(element)[name] === null && name === "task" ? rules.noTask : valuesOf(element)[name];
  const isChosen = (element) => Object.entries(chosen).every(([name, value]) => [undefined, value].includes(valueOf(element, name)));
  // A whole id means that id, and not each that contains it.
  const isId = rows.some((row) => valuesOf(row).work_id === search);
  const isFound = (row) => isId ? valuesOf(row).work_id === search : textsOf(row).some((each) => each.includes(text));
  for (const row of rows) row.hidden = !(isSettled && list.contains(row)) && !(isChosen(row) && isFound(row));
  for (const box of all("[data-filtered]")) box.hidden = isFiltered && !box.querySelector("[data-row]:not([hidden])");

  const cards = all("[data-kind]").map((card) => showCard(card, all("[data-row]:not([hidden])", card), isChosen, isSettled, filter));
  const isOfClosed = chosen.state === "closed", taken = cards.filter(({ card }) => (card.id === "closed") === isOfClosed);
  const total = isSettled && !isOfClosed ? Number(list.dataset.total) : sum(taken.map((each) => each.total));
  const unseen = isId ? 0 : sum(taken.map((each) => each.unseen));
  matching = taken.flatMap((each) => each.found);
  isWhole = matching.length === total && !unseen && (isSettled || !Object.keys(served).length);

  form.hidden = !isFiltered && !document.querySelector("[data-kind], .ids");
  form.querySelector("[type=reset]").hidden = !isFiltered;
  document.getElementById("unfiltered").hidden = !isFiltered;
  form.copy.disabled = form.download.disabled = !matching.length && (isWhole || !isLive);
  for (const link of all("[data-decide]")) {
    const own = JSON.parse(link.dataset.decide);
    link.search = new URLSearchParams({ ...("id" in own ? {} : filter), ...own, back: wanted() });
    if (link.id === "decide") link.hidden = isOfClosed || !total;
  }
  const status = counted(total, isOfClosed ? "closed incident" : "incident") + (isFiltered ? ` match${total === 1 ? "es" : ""}` : "");
  if (form.dataset.status !== status + wanted()) form.querySelector("output").value = status;
  form.dataset.status = status + wanted();

  const notListed = document.getElementById("not-listed"), cut = document.getElementById("cut");
  notListed.hidden = !search || isId || (isLive && !isSettled)
    || rows.some((row) => textsOf(row).includes(text) && valuesOf(row).work_id?.toLowerCase() !== text);
  notListed.querySelector("bdi").textContent = search;
  if (isLive) notListed.querySelector("a").href = `explain?${new URLSearchParams({ id: search })}`;
  else notListed.querySelector("code").textContent = `workaudit explain -- ${quoted(search)}`;
  cut.hidden = isWhole;
  cut.querySelector("span").textContent = matching.length < total
    ? `This page lists ${matching.length.toLocaleString("en")} of them.` : "More may match than this page holds.";
  cut.querySelector("code").textContent = `workaudit incidents ${asOptions({ ...filter, format: "csv" })}`;
}

function filterFromAddress() {
  const address = new URLSearchParams(location.search);
  for (const name of FIELDS) {
    const field = form[name], value = address.get(name) ?? "";
    // A message may link to a task whose incidents are over. That is an empty list, and not the whole one.
    if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
    if (field.value.trim() !== value.trim()) field.value = value;
  }
  applyFilter();
}

function setAddress(query) {
  history.replaceState(null, "", location.pathname + (query && `?${query}`));
  form.copied.hidden = true;
  wake();
}

function asCsv(rows) {
  const misread = new RegExp(rules.misread, "iu"), shownAsItIs = new RegExp(rules.shownAsItIs);
  const cell = (name, text) => text === null || !rules.searched.includes(name)
    ? text : `"${misread.test(text) && !shownAsItIs.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
  const lines = rows.map((row) => rules.columns.map((name) => cell(name, valuesOf(row)[name])));
  return `\ufeff${[rules.columns.map((name) => cell(name, name)), ...lines].join("\n")}\n`;
}

// A file, or a page whose server is gone, has only what it lists.
async function withList(file, asksServer, ofListed, use) {
  const say = (text) => form.querySelector("output").value = text;
  say("Working…");
  const whole = asksServer && await fetch(`${file}?${wanted()}`, { signal: AbortSignal.timeout(6 * ANSWER_MS) })
    .then((answer) => answer.ok && answer.text()).catch(() => false);
  const done = await use(whole === false ? ofListed() : whole);
  say(whole === false && !isWhole ? `${done}. These are only the ones listed here.` : done);
}

// As shown, with control characters spelled out, unless the id is too long to be shown whole.
const idOf = (row) => valuesOf(row).work_id.length > rules.longest ? valuesOf(row).work_id : row.querySelector(".id").textContent;
const listedIds = () => matching.map((row) => `${idOf(row)}\n`).join("");
form.copy.addEventListener("click", () => withList("incidents.txt", isLive && !isWhole, listedIds, async (ids) => {
  const count = counted(ids.split("\n").length - 1, "id");
  try {
    await navigator.clipboard.writeText(ids);
    return `Copied ${count}`;
  } catch {  // Plain HTTP from another machine has no clipboard.
    Object.assign(form.copied, { value: ids, hidden: false }).select();
    return `Selected ${count}: copy them from the box`;
  }
}));
form.download.addEventListener("click", () => withList("incidents.csv", isLive, () => asCsv(matching), (text) => {
  // Reading an answer as text drops its byte order mark.
  const href = URL.createObjectURL(new Blob([text.replace(/^\ufeff?/, "\ufeff")]));
  Object.assign(document.createElement("a"), { href, download: "incidents.csv" }).click();
  return "Downloaded incidents.csv";
}));
form.addEventListener("input", () => setAddress(String(wanted())));
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", (event) => {
  event.preventDefault();
  form.search.focus();
  setAddress("");
});
document.getElementById("incidents").addEventListener("click", ({ target }) => {
  const card = target.matches(".more") && target.closest("[data-kind]");
  if (!card) return;
  limits.set(card.id, (limits.get(card.id) ?? FIRST_ROWS) + MORE_ROWS);
  applyFilter();
  if (target.hidden) card.querySelector("h3").focus({ preventScroll: true });
});
