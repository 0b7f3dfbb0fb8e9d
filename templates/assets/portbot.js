// What the pages gain from a script: live updates, a growing log, and shortcuts. They all work without it.

const REFRESH_GAP_MS = 1500;
// While the server is still working on a part of the page.
const WAITING_GAP_MS = 250;
// Ages and workers change with no event.
const IDLE_REFRESH_MS = 60_000;
const LOG_POLL_MS = 1000;
const MAX_LOG_LINES = 6000;

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Gives null if the server cannot be reached, refuses, or asks for a sign-in.
async function fetchPage(address) {
  try {
    const response = await fetch(address);
    // What was still loading has failed, and the page at this address now says why.
    if ([404, 409].includes(response.status) && one(".notice[data-waiting]")) location.reload();
    if (!response.ok || response.redirected) return null;
    return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return null;
  }
}

// Live updates: fetch this page again, and swap each [data-live] region that changed and that nobody is using.

let isStale = false;
// Each region as the server last sent it, before the reader opened or ticked anything.
const drawn = new Map(all("[data-live]").map((region) => [region.id, fingerprint(region)]));

function fingerprint(region) {
  return region.dataset.version ?? region.outerHTML;
}

function isInUse(region) {
  const isEdited = (field) =>
    field.type === "checkbox" ? field.checked : field === document.activeElement || field.value !== field.defaultValue;
  const selection = getSelection();
  return (
    all("input, textarea", region).some(isEdited) ||
    one("select:focus, :active", region) !== null ||
    (!selection.isCollapsed && selection.containsNode(region, true))
  );
}

function swap(region, fresh) {
  const scrollers = ".scroll, .results";
  const scrolled = all(scrollers, region).map((box) => [box.scrollLeft, box.scrollTop]);
  const opened = new Map(all("details[id]", region).map((details) => [details.id, details.open]));
  const focused = one(":focus", region)?.outerHTML;
  const keepLine = region.id === "file" ? noteLineInView(region) : null;
  drawn.set(region.id, fingerprint(fresh));
  region.replaceWith(fresh);
  for (const details of all("details[id]", fresh)) details.open = opened.get(details.id) ?? details.open;
  all(scrollers, fresh).forEach((box, index) => box.scrollTo(...(scrolled[index] ?? [0, 0])));
  if (focused) all("a, button, summary, input", fresh).find((it) => it.outerHTML === focused)?.focus({ preventScroll: true });
  if (fresh.id === "log") showOpeningLine();
  keepLine?.();
}

// A file's annotation breaks it into blocks of other heights. Gives what then puts the reader back at their line.
function noteLineInView(file) {
  const line = scrollY > 0 && all(".lines > [id]", file).find((it) => it.getBoundingClientRect().top >= 0);
  const [top, target] = [line && line.getBoundingClientRect().top, one(":target", file)];
  return () => {
    const marked = target && document.getElementById(target.id);
    marked?.classList.add("marked");
    addEventListener("hashchange", () => marked?.classList.remove("marked"), { once: true });
    const same = line && document.getElementById(line.id);
    if (same) scrollBy(0, same.getBoundingClientRect().top - top);
  };
}

async function refresh() {
  isStale = false;
  const page = await fetchPage(location.href);
  for (const region of all("[data-live]")) {
    const fresh = page?.getElementById(region.id);
    if (!fresh || fingerprint(fresh) === drawn.get(region.id)) continue;
    // A part that is being made again stays as it was until then.
    if (one("[data-waiting]", fresh) && !one("[data-waiting]", region)) isStale = true;
    else if (isInUse(region)) addEventListener("focusout", () => (isStale = true), { once: true });
    else swap(region, fresh);
  }
}

async function keepFresh(address) {
  let stream;
  const say = (text) => (one("#connection").textContent = text);
  const connect = () => {
    stream = new EventSource(address);
    stream.onopen = () => say("● Live");
    stream.onerror = () => say("○ Reconnecting…");
    stream.onmessage = (event) => {
      address.searchParams.set("after", event.lastEventId);
      isStale = true;
    };
  };
  // A browser allows six connections to a server, so a hidden tab gives its own up.
  const follow = () => {
    stream?.close();
    if (!document.hidden) connect();
  };
  document.addEventListener("visibilitychange", follow);
  follow();
  for (let refreshedAt = Date.now(), waits = 0; one("[data-live]"); ) {
    waits = one("[data-waiting]") ? waits + 1 : 0;
    await sleep(Math.min(waits * WAITING_GAP_MS || REFRESH_GAP_MS, REFRESH_GAP_MS));
    const isIdle = Date.now() - refreshedAt > IDLE_REFRESH_MS;
    if (document.hidden || !(isStale || isIdle || one("[data-waiting], [data-running]"))) continue;
    if (stream?.readyState === EventSource.CLOSED) connect();
    const started = Date.now();
    await refresh();
    refreshedAt = Date.now();
    // A server that is slow to answer is asked less often.
    await sleep(2 * (refreshedAt - started));
  }
  // The page was live only until it was whole.
  document.removeEventListener("visibilitychange", follow);
  stream?.close();
  say("");
}

// Logs

function showOpeningLine() {
  const [pane, line] = [one(".pane"), one(".pane [autofocus]") ?? one(".pane .marked")];
  if (line) pane.scrollTop = line.offsetTop - pane.clientHeight / 3;
}

// Asks for the last line again, since it may have been unfinished, and for all after it.
async function extendLog(lines) {
  const last = lines.lastElementChild;
  const link = last && one("a", last);
  const from = link ? new URL(link.href).searchParams.get("at") : 0;
  const more = await fetchPage(`${lines.dataset.follow}&from=${from}&line=${Number(link?.text) || ""}`);
  const fresh = [...(more?.body.children ?? [])];
  if (fresh.length === 0 || (fresh.length === 1 && fresh[0].textContent === last?.textContent)) return;
  const pane = lines.parentElement;
  const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
  last?.remove();
  lines.append(...fresh);
  if (!isAtEnd) return;
  pane.scrollTop = pane.scrollHeight;
  if (lines.childElementCount > MAX_LOG_LINES) {
    drawn.delete("log");
    isStale = true;
  }
}

async function followLog() {
  for (;;) {
    await sleep(LOG_POLL_MS);
    const lines = one("[data-follow]");
    if (lines && !document.hidden) await extendLog(lines);
  }
}

function markLine(event) {
  const link = event.target.closest(".pane .lines a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  for (const line of all(".lines .marked")) line.classList.remove("marked");
  link.parentElement.classList.add("marked");
  history.replaceState(null, "", link.href);
}

// Forms

function onChange({ target }) {
  const form = target.form;
  if (!form) return;
  if (target.matches("select, [type=checkbox]") && form.method === "get") form.requestSubmit();
  if (target.matches("[data-all]")) for (const box of all("[name=task]", form)) box.checked = target.checked;
  if (!one(".bulk", form)) return;
  one("[data-ticked]", form).textContent = `${all("[name=task]:checked", form).length} ticked`;
  one("[name=text]", form).required = ["waive", "note"].includes(one("[name=action]", form).value);
}

// A double click must not give a verdict twice.
function sendOnce(event) {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 2000);
}

// `portbot open` passes the token in the fragment, which no server or proxy logs.
function signInFromFragment(form) {
  one("[name=token]", form).value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  form.submit();
}

// Shortcuts

let previousKey;

function moveRow(step) {
  const rows = all("main a.lead");
  const row = document.activeElement.closest("tr, li");
  const index = rows.findIndex((link) => row?.contains(link));
  rows[index < 0 ? 0 : index + step]?.focus();
}

const shortcuts = {
  "/": () => one(".search input")?.select(),
  "?": () => one("#shortcuts").togglePopover(),
  "[": () => (one("a[rel=prev]") ?? one("a[rel=first]"))?.click(),
  "]": () => one("a[rel=next]")?.click(),
  j: () => moveRow(1),
  k: () => moveRow(-1),
  x: () => one("tr:focus-within [name=task]")?.click(),
};

function onKey(event) {
  if (event.key === "Escape") for (const menu of all(".menu[open]")) menu.open = false;
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const tab = previousKey === "g" && all("[data-key]").find((link) => link.dataset.key === event.key);
  const action = tab ? () => tab.click() : shortcuts[event.key];
  previousKey = event.key;
  if (!action) return;
  event.preventDefault();
  action();
}

document.documentElement.classList.add("has-script");
// On a phone the tabs scroll sideways.
for (const tab of all(".top [aria-current]")) tab.parentElement.scrollLeft = tab.offsetLeft - innerWidth / 2;
addEventListener("keydown", onKey);
addEventListener("change", onChange);
addEventListener("submit", sendOnce);
addEventListener("click", markLine);
addEventListener("click", ({ target }) => all(".menu[open]").forEach((menu) => (menu.open = menu.contains(target))));
if (one("#signin") && location.hash.startsWith("#pbt_")) signInFromFragment(one("#signin"));
if (document.body.dataset.events && drawn.size > 0) keepFresh(new URL(document.body.dataset.events, location.href));
if (one("#log")) {
  showOpeningLine();
  followLog();
}
