// Keeps the page up to date, and says when it cannot.
//
// It waits for the engagement's log to grow, fetches the page again and changes
// only what differs, so that focus, selection and half-filled forms stay.
"use strict";

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// A hidden tab holds no connection: a browser has only six for all its tabs.
const whenVisible = () => new Promise(function check(resolve) {
  if (!document.hidden) resolve();
  else document.addEventListener("visibilitychange", () => check(resolve), { once: true });
});

// call marks a request as the script's, which gets JSON for outcomes and refusals.
const call = (url, options) => fetch(url, { ...options, headers: { "Engage-Script": "1" } });

// A narrow screen has no room for a table's head. So each cell is given its column's
// name, unless it speaks for itself: a state, a button, or what the row is about.
function nameCells(page) {
  for (const cell of page.querySelectorAll(".scroll td")) {
    const name = cell.closest("table").tHead?.rows[0].cells[cell.cellIndex];
    if (!cell.querySelector("input") && /^\s*–?\s*$/.test(cell.textContent)) cell.dataset.blank = "";
    else if (name?.textContent && !name.matches(".evident, :has(.unseen)")) cell.dataset.name = name.textContent;
  }
  return page;
}
nameCells(document);

const parsePage = (html) => nameCells(new DOMParser().parseFromString(html, "text/html"));

// Nodes with different keys are never taken for each other. Otherwise a refresh
// could give a chosen option, or a form being filled in, another meaning.
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const name = ["id", "data-key", "action", "name", "popovertarget"].map((a) => node.getAttribute(a));
  return [node.nodeName, ...name, node.matches("option, button") && node.value].join(" ");
}

// A refresh never takes away what a person is working in. If it has lost its
// meaning, the server refuses the form and says why.
const inUse = (element) => element.matches(":popover-open, :has(:popover-open), option:checked");

// A button that a refresh has only just brought is not one that anybody meant to press.
const arrivals = new WeakMap();

function isNew(node) {
  return Boolean(node) && (performance.now() - arrivals.get(node) < 700 || isNew(node.parentNode));
}

// morph makes a node of the page like one that was fetched.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-still") || old.isEqualNode(fresh)) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "aria-busy") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old.nodeName === "TEXTAREA" && old === document.activeElement) return;

  // Text is matched only in place, and elements in order, so that nothing moves:
  // moving an element would close its dialog and take its focus.
  const elements = new Map();
  for (const child of old.children) {
    if (child.classList.contains("refusal")) continue;
    const key = keyOf(child);
    if (!elements.has(key)) elements.set(key, []);
    elements.get(key).push(child);
  }
  let at = old.firstChild;
  const dropUntil = (stop) => {
    while (at !== stop) {
      const gone = at;
      at = at.nextSibling;
      if (gone.nodeType !== Node.ELEMENT_NODE) gone.remove();
      else if (!gone.classList.contains("refusal")) {
        elements.get(keyOf(gone)).shift();
        if (!inUse(gone)) gone.remove();
      }
    }
  };
  for (const child of [...fresh.childNodes]) {
    const match = child.nodeType === Node.ELEMENT_NODE ? elements.get(keyOf(child))?.[0] : at?.nodeType === child.nodeType && at;
    if (!match) {
      arrivals.set(old.insertBefore(child, at), performance.now());
      continue;
    }
    dropUntil(match);
    elements.get(keyOf(match))?.shift();
    at = match.nextSibling;
    morph(match, child);
  }
  dropUntil(null);
}

// A Halt is a refusal, as opposed to a connection that failed.
class Halt extends Error {}

async function answerOf(request) {
  const response = await request;
  if (response.ok) return response;
  if (response.status === 401) throw new Halt("Your session has ended. Reload the page to sign in again.");
  if (response.status < 500) throw new Halt("This page is no longer up to date. " + (await response.json()).title);
  throw new Error(response.statusText);
}

let refreshes = 0;

async function refresh() {
  const mine = ++refreshes;
  const response = await answerOf(call(document.body.dataset.source, { signal: AbortSignal.timeout(20000) }));
  const page = parsePage(await response.text());
  if (mine !== refreshes) return; // a later one knows better
  const still = document.getElementById("content").hasAttribute("data-still");
  for (const id of still ? ["bar", "alarms"] : ["bar", "alarms", "navigation", "content"]) {
    morph(document.getElementById(id), page.getElementById(id));
  }
  if (page.body.dataset.changes) document.body.dataset.changes = page.body.dataset.changes;
  dropOutdatedNotice();
}

// A notice of an engagement's state lasts as long as that state. The bar of the
// whole server leaves out those that are stopped.
function dropOutdatedNotice() {
  const notice = document.querySelector("#notices [data-state]");
  if (!notice) return;
  const now = document.querySelector(`#bar [data-engagement="${notice.dataset.engagement}"]`);
  if ((now?.dataset.state ?? "stopped") !== notice.dataset.state) notice.remove();
}

function showConnection(trouble) {
  const banner = document.getElementById("connection");
  if (banner.textContent !== trouble) banner.textContent = trouble;
  banner.hidden = !trouble;
  document.body.classList.toggle("offline", Boolean(trouble));
}

(async () => {
  let heard = new Date();
  for (let pause = 500, lost = false; ; ) {
    await sleep(pause);
    await whenVisible();
    try {
      const changes = document.body.dataset.changes;
      if (!lost) await (changes ? answerOf(call(changes, { signal: AbortSignal.timeout(15000) })) : sleep(2500));
      while (document.querySelector("[data-ends-session][aria-busy]")) await sleep(200); // or its end would look like a fault
      const began = performance.now();
      await refresh();
      // A page that is slow to make is fetched less often.
      pause = Math.min(Math.max(700, 5 * (performance.now() - began)), 10000);
      [heard, lost] = [new Date(), false];
      showConnection("");
    } catch (error) {
      const since = heard.toISOString().slice(11, 19);
      [pause, lost] = [error instanceof Halt ? 10000 : 1500, true];
      showConnection(error instanceof Halt ? error.message : `The connection is lost. This page is as of ${since} UTC. Trying again…`);
    }
  }
})();

// On a narrow screen or in a large tree, what is current may start out of sight.
function showCurrent() {
  for (const current of document.querySelectorAll("#navigation [aria-current], .tree [aria-current]")) {
    const box = current.closest("#navigation, .tree");
    const [inner, outer] = [current.getBoundingClientRect(), box.getBoundingClientRect()];
    box.scrollBy(Math.max(0, inner.right + 24 - outer.right), Math.max(0, inner.bottom + 24 - outer.bottom));
  }
}
showCurrent();
matchMedia("(max-width: 760px)").addEventListener("change", showCurrent); // as when a phone is turned
