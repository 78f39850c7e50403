"use strict";

const NEXT_COLOUR = "#e8590c";
const LABELLED_PLACES = 12;

// Leaflet reads a string as HTML, so users' text goes in as a node.
function text(content, className = "") {
  return Object.assign(document.createElement("span"), { textContent: content, className });
}

// Bends to the right of travel, so that the way there and the way back are two lines.
function arc([fromLat, fromLon], [toLat, toLon]) {
  const narrowing = Math.cos((fromLat * Math.PI) / 180);
  const [north, east] = [toLat - fromLat, toLon - fromLon];
  return Array.from({ length: 25 }, (_, step) => {
    const along = step / 24;
    const aside = 0.3 * along * (1 - along);
    return [
      fromLat + along * north - aside * east * narrowing,
      fromLon + along * east + (aside * north) / narrowing,
    ];
  });
}

function drawMoves(map, moves) {
  for (const { from, to, count } of moves.toReversed()) {
    const strength = Math.sqrt(count / moves[0].count);
    const style = { color: "#5b6b86", weight: 0.5 + 4 * strength, opacity: 0.15 + 0.3 * strength };
    L.polyline(arc(from.at, to.at), style)
      .bindTooltip(text(`${from.title} → ${to.title}: ${count} times`), { sticky: true })
      .addTo(map);
  }
}

function drawWaysAhead(map, last, next) {
  for (const { at, probability } of last ? next : []) {
    const style = { color: NEXT_COLOUR, weight: 1 + 4 * probability, dashArray: "2 8" };
    L.polyline(arc(last.at, at), { ...style, interactive: false }).addTo(map);
  }
}

function drawPlaces(map, places) {
  for (const { at, title, visits, colour, isLast } of places.toReversed()) {
    const radius = 4 + 12 * Math.sqrt(visits / places[0].visits);
    const outline = { color: isLast ? "#172033" : "white", weight: isLast ? 3 : 1.5 };
    L.circleMarker(at, { radius, fillColor: colour, fillOpacity: 0.9, ...outline })
      .bindTooltip(text(`${title}: ${visits} ${visits === 1 ? "visit" : "visits"}`))
      .addTo(map);
  }
}

function pin(map, at, content) {
  const icon = L.divIcon({ html: content, className: "pin", iconSize: [0, 0] });
  L.marker(at, { icon, interactive: false, keyboard: false }).addTo(map);
  return content;
}

// Labels come in order of importance, and one that would cover an earlier one is hidden.
function drawLabels(map, places, next) {
  const others = places.filter((place) => !next.some(({ at }) => `${at}` === `${place.at}`));
  const labels = [
    ...others.filter((place) => place.isLast),
    ...next,
    ...others.filter((place) => !place.isLast).slice(0, LABELLED_PLACES),
  ].map(({ at, title, rank }) =>
    pin(map, at, rank ? text(`${rank} · ${title}`, "label next") : text(title, "label")),
  );
  const overlap = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const declutter = () => {
    const taken = [];
    for (const label of labels) {
      const box = label.getBoundingClientRect();
      const isFree = !taken.some((other) => overlap(box, other));
      label.style.visibility = isFree ? "visible" : "hidden";
      if (isFree) taken.push(box);
    }
  };
  map.on("zoomend", declutter);
  declutter();
}

function offerBusySites(map, busy, cellM) {
  const style = { color: "#2f6fde", weight: 1, fillOpacity: 0.12 };
  const sites = busy.map(({ at, title, arrivals }) =>
    (cellM ? L.rectangle(L.latLng(at).toBounds(cellM), style) : L.circleMarker(at, style))
      .bindTooltip(text(`${title}: ${arrivals.toFixed(1)} arrivals expected`), { sticky: true }),
  );
  const group = L.featureGroup(sites);
  document.getElementById("busy")?.addEventListener("change", ({ target }) => {
    if (!target.checked) return group.remove();
    group.addTo(map).bringToBack();
    map.fitBounds(group.getBounds().extend(map.getBounds()));
  });
}

function offerStreets(map, { tiles, credit }) {
  const button = document.getElementById("streets");
  if (!streetView) {
    button.onclick = () => reloadWithStreets({ centre: map.getCenter(), zoom: map.getZoom() });
    return;
  }
  L.tileLayer(tiles, { attribution: credit, maxZoom: 19, className: "streets" }).addTo(map);
  document.getElementById("no-streets").hidden = location.protocol !== "file:";
  button.textContent = "Hide street map";
  button.onclick = () => location.reload();
}

function drawMap(element) {
  const { places, moves, next, busy, cellM } = JSON.parse(element.dataset.layers);
  const options = { zoomSnap: 0.25, maxZoom: 19, scrollWheelZoom: false };
  const map = L.map(element, options);
  map.attributionControl.setPrefix(false);
  map.once("focus", () => map.scrollWheelZoom.enable());
  if (streetView) {
    map.setView(streetView.centre, streetView.zoom);
  } else {
    const near = places.filter((place) => place.isNear);
    const framed = (near.length ? near : places).map((place) => place.at);
    map.fitBounds(framed, { padding: [44, 44], maxZoom: 16 });
  }
  L.control.scale({ imperial: false }).addTo(map);
  drawMoves(map, moves);
  drawWaysAhead(map, places.find((place) => place.isLast), next);
  drawPlaces(map, places);
  drawLabels(map, places, next);
  offerBusySites(map, busy, cellM);
  offerStreets(map, element.dataset);
}

drawMap(document.getElementById("map"));
