// Each chart or table is one Tab stop, and arrow keys move within it. Focus, a tap or the pointer
// shows what a screen reader is told of the item there.
"use strict";

const byId = (id) => document.getElementById(id);
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// Users' text only ever goes into the page through this, or through textContent.
function element(tag, className = "", textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function itemsIn(group) {
  return [...group.querySelectorAll("[data-item]")];
}

function makeTabStop(group, chosen) {
  for (const item of itemsIn(group)) item.tabIndex = item === chosen ? 0 : -1;
}

function prepareGroups() {
  for (const group of document.querySelectorAll("[data-group]")) {
    if (!group.querySelector("[tabindex]")) makeTabStop(group, itemsIn(group)[0]);
  }
}

// The nearest item in a direction. Straying to the side counts for more than distance.
function neighbour(item, items, [right, down]) {
  const from = item.getBoundingClientRect();
  const [low, high] = right ? ["left", "right"] : ["top", "bottom"];
  const [sideLow, sideHigh] = right ? ["top", "bottom"] : ["left", "right"];
  const line = from[sideLow] + Math.min(8, (from[sideHigh] - from[sideLow]) / 2);
  const cost = (other) => {
    const to = other.getBoundingClientRect();
    const gap = right + down > 0 ? to[low] - from[high] : from[low] - to[high];
    return gap < -1 ? Infinity : gap + 10 * Math.max(to[sideLow] - line, line - to[sideHigh], 0);
  };
  const costs = items.map(cost);
  const least = Math.min(...costs);
  return least < Infinity ? items[costs.indexOf(least)] : item;
}

function showTip(target) {
  const item = target?.closest?.("[data-item][aria-label]:not(button)");
  const tip = byId("tip");
  tip.hidden = !item;
  if (!item) return;
  tip.textContent = item.getAttribute("aria-label");
  const box = item.getBoundingClientRect();
  const widest = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const left = Math.max(8, Math.min(box.left + (box.width - tip.offsetWidth) / 2, widest));
  tip.style.translate = `${left + scrollX}px ${box.top + scrollY - tip.offsetHeight - 6}px`;
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") showTip(null);
  const { target, key } = event;
  if (!target.matches("[data-item]") || event.altKey || event.ctrlKey || event.metaKey) return;
  const items = itemsIn(target.closest("[data-group]"));
  const ends = { Home: items[0], End: items.at(-1) };
  const next = key in DIRECTIONS ? neighbour(target, items, DIRECTIONS[key]) : ends[key];
  if (!next) return;
  event.preventDefault();
  next.focus();
});

document.addEventListener("focusin", ({ target }) => {
  if (target.matches("[data-item]")) makeTabStop(target.closest("[data-group]"), target);
  showTip(target);
});
document.addEventListener("focusout", () => showTip(null));
document.addEventListener("pointermove", ({ target }) => showTip(target));
addEventListener("resize", () => showTip(null));

prepareGroups();
