// Runs first. Unless the reader has just asked for the street map, a second policy forbids even
// its tiles. A policy cannot be lifted, so asking reloads the page, and holds for that load only.
"use strict";

const streetView = history.state?.streetView;
if (streetView) {
  history.replaceState(null, "");
} else {
  const content = "img-src data:; connect-src 'self'";
  const policy = { httpEquiv: "Content-Security-Policy", content };
  document.head.append(Object.assign(document.createElement("meta"), policy));
}

function reloadWithStreets(view) {
  history.replaceState({ streetView: view }, "");
  location.reload();
}
