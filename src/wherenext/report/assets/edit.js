// The live page's form for naming, labelling and merging a place.
"use strict";

const NOTICE_MS = 20_000;
let edited, noticeTimer;

function openEditor(id) {
  edited = layers.places.get(id);
  byId("editing").textContent = edited.title;
  byId("editing-note").textContent = edited.note;
  byId("name").value = edited.name ?? "";
  for (const button of document.querySelectorAll("[data-label]")) {
    button.setAttribute("aria-pressed", edited.label === button.dataset.label);
  }
  const others = layers.inOrder.filter((place) => place.visits && place !== edited);
  const options = others
    .map((place) => [place, apartM(edited, place)])
    .sort(([, one], [, other]) => one - other || 0)
    .map(([{ id, title }, metres]) => {
      const far = metres < 1000 ? `${Math.round(metres)} m` : `${(metres / 1000).toFixed(1)} km`;
      return new Option(metres < Infinity ? `${title} (${far} away)` : title, id);
    });
  byId("into").replaceChildren(new Option("Choose a place", ""), ...options);
  byId("merging").hidden = !others.length;
  say("edit-problem", "");
  byId("editor").showModal();
}

async function save(place, change, done, undo = null) {
  try {
    await call("PATCH", "places", { place, ...change });
  } catch (error) {
    return byId("editor").open ? say("edit-problem", error.message) : notify(error.message);
  }
  byId("editor").close();
  await refresh();
  notify(done, undo && (() => save(place, undo, "Undone.")));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notify(""), NOTICE_MS);
}

document.addEventListener("click", ({ target }) => {
  const { edit, label } = target.closest("[data-edit], [data-label]")?.dataset ?? {};
  if (edit !== undefined) openEditor(edit);
  else if (label && label === edited.label) save(edited.id, { label: null }, `Which place is ${label} now follows from your stays.`);
  else if (label) save(edited.id, { label }, `Marked as ${label}.`);
});

byId("naming").addEventListener("submit", (event) => {
  event.preventDefault();
  const name = byId("name").value.trim() || null;
  save(edited.id, { name }, name ? "Name saved." : "Your name for it is removed.");
});

// Without positions, a merged place's visits cannot be told apart again.
byId("merging").addEventListener("submit", (event) => {
  event.preventDefault();
  const into = layers.places.get(byId("into").value);
  const canUndo = apartM(edited, into) > 0 && apartM(edited, into) < Infinity;
  if (canUndo || confirm("These two cannot be parted again. Merge them?")) {
    save(edited.id, { merge_into: into.id }, `Merged into ${into.title}.`, canUndo && { merge_into: null });
  }
});

byId("close-editor").onclick = () => byId("editor").close();
