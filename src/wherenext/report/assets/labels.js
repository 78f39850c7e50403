// Sets each label of the map beside its place, where it covers no earlier label.
"use strict";

const SIDES = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]];

function overlap(a, b) {
  return a.left < b.right + 2 && b.left < a.right + 2 && a.top < b.bottom + 2 && b.top < a.bottom + 2;
}

function isInside(box, frame) {
  const isAcross = frame.left + 2 <= box.left && box.right <= frame.right - 2;
  return isAcross && frame.top + 2 <= box.top && box.bottom <= frame.bottom - 2;
}

// Every position for a label around a point, the nearest first, with the end of its leader line.
function positions(label, point, gaps) {
  const [width, height] = [label.offsetWidth, label.offsetHeight];
  return gaps.flatMap((gap) =>
    SIDES.map(([right, down]) => {
      const reach = gap / Math.hypot(right, down);
      const left = point.x + right * reach + ((right - 1) * width) / 2;
      const top = point.y + down * reach + ((down - 1) * height) / 2;
      return { left, top, right: left + width, bottom: top + height, gap, turn: Math.atan2(down, right) };
    }),
  );
}

// Pins come in order of importance. A next place that finds no room keeps at least its number.
function arrangeLabels(container, pins) {
  const frame = container.getBoundingClientRect();
  const taken = [...container.querySelectorAll(".leaflet-control")].map((control) =>
    control.getBoundingClientRect(),
  );
  const points = pins.map(({ label }) => label.parentElement.getBoundingClientRect());
  const dots = points
    .filter((_, number) => pins[number].isNext)
    .map(({ x, y }) => ({ left: x - 3, right: x + 3, top: y - 3, bottom: y + 3 }));
  const isFree = (box) => isInside(box, frame) && ![...taken, ...dots].some((other) => overlap(box, other));

  pins.forEach(({ label, leader, radius, isNext }, number) => {
    const point = points[number];
    const gaps = (isNext ? [4, 26, 52] : [3]).map((gap) => gap + radius);
    label.classList.remove("brief");
    let box = positions(label, point, gaps).find(isFree);
    if (!box && isNext) {
      label.classList.add("brief");
      const brief = positions(label, point, gaps);
      box = brief.find(isFree) ?? brief[0];
    }
    label.parentElement.style.visibility = box ? "visible" : "hidden";
    if (!box) return;
    taken.push(box);
    label.style.translate = `${box.left - point.x}px ${box.top - point.y}px`;
    leader.style.width = `${box.gap - radius + 4}px`;
    leader.style.transform = `rotate(${box.turn}rad) translateX(${radius}px)`;
  });
}
