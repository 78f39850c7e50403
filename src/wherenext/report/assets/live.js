// Signs in, and keeps the page up to date. The session's key goes in a header that this script
// sets, and never in a cookie, so a request that another site causes carries nothing.
"use strict";

const KEY = `wherenext ${location.pathname}`;
const [REFRESH_MS, PENDING_MS] = [60_000, 4_000];
const CONTROLS = "button, summary, [data-item]";
const UNREACHABLE = "The service cannot be reached.";

const served = new WeakMap(); // each part's markup as it came, before any script touched it
let timer;
let latestRequest = 0;
let isFailing = false;

// Resolves to the reply's text, or rejects with a reason to show.
async function call(method, path, body, key = localStorage.getItem(KEY)) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const request = { method, headers, body: body && JSON.stringify(body), cache: "no-store" };
  const reply = await fetch(path, request).catch(() => Promise.reject(new Error(UNREACHABLE)));
  if (reply.ok) return reply.text();
  const { detail = UNREACHABLE } = await reply.json().catch(() => ({}));
  if (reply.status === 401 && key === localStorage.getItem(KEY)) leave("The session has ended. Sign in again.");
  throw Object.assign(new Error(detail), { status: reply.status });
}

function say(id, words) {
  Object.assign(byId(id), { textContent: words, hidden: !words });
}

function notify(words, undo = null) {
  byId("notice").firstElementChild.textContent = words;
  Object.assign(byId("undo"), { hidden: !undo, onclick: undo });
}

function replacePart(old, part) {
  const focused = [...old.querySelectorAll(CONTROLS)].indexOf(document.activeElement);
  if (old.querySelector("details[open]")) part.querySelector("details")?.setAttribute("open", "");
  const scrolled = old.querySelector(".scrolls")?.scrollTop;
  old.replaceWith(part);
  prepareGroups();
  part.querySelector(".scrolls")?.scrollTo(0, scrolled ?? 0);
  part.querySelectorAll(CONTROLS)[focused]?.focus({ preventScroll: true });
}

// Only parts that have changed are replaced, and none by a part that is still pending.
function show(markup) {
  const content = byId("content");
  const fresh = [...Object.assign(element("template"), { innerHTML: markup }).content.children];
  const isPending = (part) => part.hasAttribute("data-pending");
  for (const old of [...content.children]) {
    if (!fresh.some((part) => part.id === old.id)) old.remove();
  }
  fresh.forEach((part, position) => {
    const old = byId(part.id);
    served.set(part, part.outerHTML);
    if (!old) content.insertBefore(part, content.children[position] ?? null);
    else if (served.get(old) !== served.get(part) && (isPending(old) || !isPending(part))) replacePart(old, part);
  });
  prepareGroups();
  drawMap();
  return fresh.some(isPending);
}

async function refresh() {
  const request = ++latestRequest;
  const isSignedIn = localStorage.getItem(KEY) !== null;
  clearTimeout(timer);
  [byId("sign-in").hidden, byId("sign-out").hidden] = [isSignedIn, !isSignedIn];
  if (!isSignedIn) {
    byId("editor").close();
    notify("");
    return show("");
  }
  const reply = await call("GET", "page").catch((error) => error);
  if (request !== latestRequest) return;
  if (reply instanceof Error) notify(`This page is not up to date. ${reply.message}`);
  else if (isFailing) notify("");
  isFailing = reply instanceof Error;
  const isPending = !isFailing && show(reply);
  timer = setTimeout(() => document.hidden || refresh(), isPending ? PENDING_MS : REFRESH_MS);
}

function leave(why = "") {
  localStorage.removeItem(KEY);
  say("refusal", why);
  refresh();
  byId("token").focus();
}

byId("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    const token = encodeURIComponent(byId("token").value.trim()); // a header takes only ASCII
    localStorage.setItem(KEY, JSON.parse(await call("POST", "session", null, token)).key);
    event.target.reset();
    say("refusal", "");
    refresh();
  } catch (error) {
    say("refusal", error.status === 401 ? "That token is wrong, or has been revoked." : error.message);
  }
});

byId("sign-out").onclick = () => {
  call("DELETE", "session").catch(() => {}); // the key is gone from this browser either way
  leave();
};
addEventListener("storage", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());

refresh();
