// Draws the person's routes and places, and links them with the lists, both ways.
"use strict";

const STEPS_A_DEGREE = 100_000;
const [SHORT_TRIP_M, NEARBY_M] = [4_000, 30_000];
const LIKELY = 0.1; // enough for a line to the first choice, or a wider view

let layers; // what the page's JSON holds, with `places` as a Map by id
let map, drawing, ring;
let pins = [];
let chosenId = null;

function readLayers() {
  const read = JSON.parse(byId("layers")?.textContent ?? '{"places": [], "next": []}');
  const places = new Map(read.places.map((place) => [place.id, place]));
  const next = read.next.map((one, index) => Object.assign(places.get(one.id), one, { rank: index + 1 }));
  const located = read.places.filter((place) => place.at);
  const underWay = read.onTheWay && { id: null, at: read.onTheWay, title: "on the way", visits: 0 };
  const origin = places.get(read.last);
  const seen = { origin, last: underWay || origin };
  return { ...read, ...seen, inOrder: read.places, places, located, next: next.filter((one) => one.at) };
}

// Keeps both sides of the 180th meridian together.
function unwrapped([lat, lon]) {
  const centre = layers.located[0].at[1];
  return L.latLng(lat, lon - 360 * Math.round((lon - centre) / 360));
}

function apartM(one, other) {
  return one.at && other.at ? unwrapped(one.at).distanceTo(unwrapped(other.at)) : Infinity;
}

function drawLines() {
  for (const steps of layers.routes) {
    const points = [];
    for (let at = 0, lat = 0, lon = 0; at < steps.length; at += 2) {
      [lat, lon] = [lat + steps[at], lon + steps[at + 1]];
      points.push(unwrapped([lat / STEPS_A_DEGREE, lon / STEPS_A_DEGREE]));
    }
    const isLatest = layers.onTheWay && steps === layers.routes.at(-1);
    const isUnderWay = isLatest && points.at(-1).distanceTo(unwrapped(layers.onTheWay)) < 3;
    const style = isUnderWay ? { className: "trip", weight: 3 } : { className: "route", weight: 1.5 };
    L.polyline(points, { ...style, interactive: false }).addTo(drawing);
  }
  for (const [one, other, count] of layers.moves) {
    const ends = [layers.inOrder[one].at, layers.inOrder[other].at];
    const style = { className: "route", weight: 4 * Math.sqrt(count / layers.moves[0][2]) + 0.5 };
    if (ends.every(Boolean)) L.polyline(ends.map(unwrapped), { ...style, interactive: false }).addTo(drawing);
  }
  const [first] = layers.next;
  if (first?.rank === 1 && first.probability >= LIKELY && layers.last?.at) {
    const style = { className: "way", weight: 2.5, dashArray: "1 7", interactive: false };
    L.polyline([layers.last.at, first.at].map(unwrapped), style).addTo(drawing);
  }
}

function radiusOf(place) {
  const most = Math.max(layers.located[0].visits, 1);
  return Math.max(3 + 9 * Math.sqrt(place.visits / most), place.rank || place === layers.last ? 6 : 0);
}

function drawPlaces() {
  const inOrder = new Set([...layers.next, layers.last, ...layers.located].filter((one) => one?.at));
  for (const place of [...inOrder].reverse()) {
    const kind = place.rank ? "next" : place === layers.last ? "last" : "";
    const className = `place colour-${place.colour ?? "none"} ${kind}`;
    L.circleMarker(unwrapped(place.at), { radius: radiusOf(place), className })
      .bindTooltip(element("bdi", "", place.title))
      .on("click", () => choose(place.id))
      .addTo(drawing)
      .getElement()
      .setAttribute("tabindex", -1); // a tooltip would make each a Tab stop; the lists reach them
  }
}

function drawLabels() {
  const coloured = layers.located.filter((place) => place.colour !== null);
  const [first, ...others] = layers.next;
  const labelled = new Set([first, layers.last, ...others, ...coloured].filter((place) => place?.at));
  pins = [...labelled].map((place, number) => {
    const isLast = place === layers.last;
    const label = element("span", `label ${place.rank || isLast ? "boxed" : ""}`);
    if (place.rank) label.append(element("span", "rank", place.rank));
    if (isLast) label.append(element("span", "here", layers.isThere ? "Here" : "Last seen"));
    label.append(element("bdi", "", place.title));
    label.dataset.rank = place.rank ?? "";
    const [pin, leader] = [element("span", "pin"), element("span", "leader")];
    pin.append(leader, label);
    leader.hidden = !(place.rank || isLast);
    const icon = L.divIcon({ html: pin, className: "", iconSize: [0, 0] });
    L.marker(unwrapped(place.at), { icon, keyboard: false, zIndexOffset: -1000 * number })
      .on("click", () => choose(place.id))
      .addTo(drawing);
    return { label, leader, radius: radiusOf(place), isNext: !leader.hidden };
  });
}

function frame(places) {
  const padding = map.getSize().x < 500 ? [40, 48] : [80, 60];
  map.fitBounds(places.map((place) => unwrapped(place.at)), { padding, maxZoom: 16, animate: false });
}

// A far place that is unlikely would shrink all the others to a dot.
function frameNext() {
  const sure = [layers.next[0], layers.last].filter((place) => place?.at);
  if (!sure.length) return frame(layers.located);
  const reachM = Math.max(NEARBY_M, 2 * apartM(sure[0], sure.at(-1)));
  const isWanted = (place) => apartM(sure[0], place) <= reachM || place.probability >= LIKELY;
  const origin = [layers.origin].filter((place) => place?.at && apartM(sure[0], place) <= SHORT_TRIP_M);
  frame([...sure, ...origin, ...layers.next.filter(isWanted)]);
}

function mark(shape, title, note) {
  ring?.remove();
  ring = shape?.addTo(map);
  byId("chosen").replaceChildren(element("bdi", "title", title), " ", element("bdi", "", note));
}

function choose(id) {
  const place = layers.places.get(id);
  chosenId = place ? id : null;
  for (const row of document.querySelectorAll("[data-row]")) {
    if (row.dataset.row === chosenId) row.setAttribute("aria-current", "true");
    else row.removeAttribute("aria-current");
  }
  const edit = byId("edit-chosen");
  if (edit) Object.assign(edit, { hidden: !place?.visits }).dataset.edit = id;
  if (!place?.at) return mark(null, "", "");
  const style = { radius: radiusOf(place) + 6, className: "ring", interactive: false };
  const visits = place.visits && `${place.visits} ${place.visits === 1 ? "visit" : "visits"}`;
  const facts = [place.share && `${place.share} likely next`, visits, place.note];
  mark(L.circleMarker(unwrapped(place.at), style), place.title, facts.filter(Boolean).join(" · "));
}

function bringIntoView(at) {
  if (!map.getBounds().pad(-0.05).contains(at) || map.getZoom() < 11) {
    map.setView(at, Math.max(map.getZoom(), 13), { animate: false });
  }
  byId("where").scrollIntoView({ block: "nearest" });
}

function offerStreets({ tiles, host, openstreetmap }) {
  const [button, note] = [byId("streets"), byId("street-note")];
  const isOpenStreetMap = openstreetmap !== undefined;
  // OpenStreetMap refuses a request with no Referer, and a file has none to send.
  if (isOpenStreetMap && location.protocol === "file:") return;
  button.hidden = false;
  if (!streetView) {
    note.textContent = `With streets, ${host} sees your IP address and the area that you look at.`;
    button.onclick = () => reloadWithStreets({ centre: map.getCenter(), zoom: map.getZoom() });
    return;
  }
  const credit = '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors';
  const streets = L.tileLayer(tiles, { attribution: isOpenStreetMap ? credit : host, maxZoom: 19 });
  const complain = () => {
    note.textContent = `Streets could not be loaded from ${host}.`;
    note.className = "problem";
  };
  // A refusal may come as a picture, which loads like any tile. Only a fetch shows its status.
  const check = ({ tile }) => fetch(tile.src).then((reply) => reply.ok || complain(), () => {});
  streets.on("tileerror", complain).once("tileload", check).addTo(map);
  button.textContent = "Hide streets";
  button.onclick = () => location.reload();
}

function createMap(container) {
  // On a touch screen one finger scrolls the page, and two move the map.
  const dragging = !matchMedia("(pointer: coarse)").matches;
  map = L.map(container, { zoomSnap: 0.25, maxZoom: 19, scrollWheelZoom: false, dragging });
  map.attributionControl.setPrefix(false);
  map.on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());
  if (streetView) map.setView(streetView.centre, streetView.zoom);
  else frameNext();
  L.control.scale({ imperial: false }).addTo(map);
  drawing = L.layerGroup().addTo(map);
  map.on("moveend", () => arrangeLabels(container, pins)).on("resize", frameNext);
  byId("frame-next").onclick = frameNext;
  byId("frame-all").onclick = () => frame(layers.located);
  offerStreets(container.dataset);
}

// The live page calls this again after each change. The view stays, unless the forecast has moved.
function drawMap() {
  const story = () => `${layers?.next[0]?.id} ${layers?.last?.at}`;
  const [before, container] = [story(), byId("map")];
  layers = readLayers();
  if (map && map.getContainer() !== container) {
    map.remove();
    [map, pins] = [null, []];
  }
  if (!container) return;
  if (!map) createMap(container);
  else if (story() !== before) frameNext();
  drawing.clearLayers();
  drawLines();
  drawPlaces();
  drawLabels();
  arrangeLabels(container, pins);
  if (chosenId !== null) choose(chosenId);
}

document.addEventListener("click", ({ target }) => {
  const { place, site } = target.closest("[data-place], [data-site]")?.dataset ?? {};
  if (place !== undefined) {
    choose(place);
    bringIntoView(unwrapped(layers.places.get(place).at));
  } else if (site) {
    const { at, sideM } = JSON.parse(site);
    const [centre, style] = [unwrapped(at), { className: "ring", interactive: false }];
    const shape = sideM ? L.rectangle(centre.toBounds(sideM), style) : L.circleMarker(centre, style);
    choose(null);
    mark(shape, target.textContent, target.closest("p").querySelector("small").textContent);
    bringIntoView(centre);
  }
});

drawMap();
