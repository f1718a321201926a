"use strict";
const element = (id) => document.getElementById(id);
const clamp = (value, lowest, highest) => Math.min(Math.max(value, lowest), highest);
const views = JSON.parse(element("views").textContent);
const canvas = element("canvas");
const picture = document.createElement("canvas");
const LUNG_WINDOW = 1, KEY_STEP = 64, GRIP = { mouse: 10, other: 24 };
// `centre` is the image's [column, row] in the middle of the canvas; `pointer` is on the screen, or null.
let view, centre, pointer = null, drag = null, windowWasChosen = false;

async function unpack({ data, rows, columns }) {
  const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const pixels = new Int16Array(await new Response(stream).arrayBuffer()), size = rows * columns;
  for (let at = size; at < pixels.length; at++) pixels[at] += pixels[at % size];
  return pixels;
}

function image(side) {
  const size = view.rows * view.columns, start = element(side).selectedIndex * size;
  return view.pixels.subarray(start, start + size);
}

// For across and down: the image's pixels, the canvas pixels to each, and where the image's corner falls.
function axes() {
  const scale = (element("zoom").value * canvas.width) / Math.max(view.rows * view.aspect, view.columns);
  return [[view.columns, scale], [view.rows, scale * view.aspect]].map(([count, size], axis) => {
    const half = Math.min(canvas.width / 2 / size, count / 2); // the picture cannot be moved out of sight
    centre[axis] = clamp(centre[axis], half, count - half);
    return { count, size, start: canvas.width / 2 - centre[axis] * size };
  });
}

function onCanvas({ clientX, clientY }) {
  const box = canvas.getBoundingClientRect(), ratio = canvas.width / box.width;
  return [(clientX - box.left) * ratio, (clientY - box.top) * ratio];
}

const border = () => (element("split").value / 100) * canvas.width;

function readOut() {
  const place = pointer && onCanvas(pointer);
  const [x, y] = axes().map(({ count, size, start }, axis) => {
    const at = place && place[axis] >= 0 && place[axis] < canvas.width ? Math.floor((place[axis] - start) / size) : -1;
    return at < count ? at : -1;
  });
  const at = y * view.columns + x;
  element("readout").textContent =
    x < 0 || y < 0 ? "" : `Row ${y}, column ${x}: ${image("before")[at]} HU before, ${image("after")[at]} HU after`;
}

function draw() {
  if (!view) return;
  const difference = element("difference").checked, before = image("before"), after = image("after");
  const [level, width] = difference ? [0, 200] : element("window").value.split(",").map(Number);
  const [across, down] = axes(), line = border(), grey = new ImageData(view.columns, view.rows);
  for (let at = 0; at < before.length; at++) {
    const shown = across.start + ((at % view.columns) + 0.5) * across.size < line ? before : after;
    const hu = difference ? before[at] - after[at] : shown[at];
    grey.data.fill(((hu - level) / width + 0.5) * 255, 4 * at, 4 * at + 3);
    grey.data[4 * at + 3] = 255;
  }
  picture.getContext("2d").putImageData(grey, 0, 0);
  const context = canvas.getContext("2d");
  context.imageSmoothingEnabled = false;
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.drawImage(picture, across.start, down.start, across.count * across.size, down.count * down.size);
  context.fillStyle = "#f5b301";
  if (!difference) context.fillRect(line - 2, 0, 4, canvas.height);
  // Until it is zoomed there is nothing to pan, and a swipe scrolls the page.
  canvas.style.touchAction = element("zoom").value > 1 ? "none" : "pan-y";
  readOut();
}

async function choose() {
  const chosen = views[element("view").selectedIndex];
  chosen.pixels ??= await unpack(chosen);
  if (chosen !== views[element("view").selectedIndex]) return; // another was chosen meanwhile
  if (chosen !== view) {
    view = chosen;
    centre = [view.columns / 2, view.rows / 2];
    [picture.width, picture.height] = [view.columns, view.rows];
    if (!windowWasChosen) element("window").selectedIndex = view.lung ? LUNG_WINDOW : 0;
    for (const [side, usual] of [["before", 0], ["after", Math.max(view.methods.length - 2, 1)]]) {
      const kept = view.methods.indexOf(element(side).value);
      element(side).replaceChildren(...view.methods.map((name) => new Option(name, name)));
      element(side).selectedIndex = kept < 0 ? usual : kept;
    }
  }
  draw();
  canvas.dataset.ready = view.name;
}

function pan(by) {
  centre = axes().map(({ size }, axis) => centre[axis] + by[axis] / size);
}

function reset() {
  element("zoom").value = 1;
  element("split").value = 50;
}

function isOnLine(event) {
  const grip = ((GRIP[event.pointerType] ?? GRIP.other) * canvas.width) / canvas.clientWidth;
  return !element("difference").checked && Math.abs(onCanvas(event)[0] - border()) <= grip;
}

const KEYS = {
  ArrowLeft: () => pan([-KEY_STEP, 0]),
  ArrowRight: () => pan([KEY_STEP, 0]),
  ArrowUp: () => pan([0, -KEY_STEP]),
  ArrowDown: () => pan([0, KEY_STEP]),
  "+": () => element("zoom").stepUp(2),
  "=": () => element("zoom").stepUp(2),
  "-": () => element("zoom").stepDown(2),
  0: reset,
};

const ON_CANVAS = {
  pointerdown(event) {
    pointer = event;
    drag = { isLine: isOnLine(event), last: onCanvas(event) };
    canvas.setPointerCapture(event.pointerId);
    readOut();
  },
  pointermove(event) {
    pointer = event;
    if (!drag) {
      canvas.style.cursor = isOnLine(event) ? "ew-resize" : element("zoom").value > 1 ? "grab" : "crosshair";
      return readOut();
    }
    const place = onCanvas(event);
    if (drag.isLine) element("split").value = (100 * place[0]) / canvas.width;
    else pan(place.map((at, axis) => drag.last[axis] - at));
    drag.last = place;
    draw();
  },
  lostpointercapture() {
    drag = null;
  },
  pointerleave(event) {
    if (event.pointerType === "mouse") pointer = null; // a finger's reading stays after it lifts
    readOut();
  },
  keydown(event) {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    KEYS[event.key]();
    draw();
  },
};

if (views.length) {
  element("viewer").hidden = false;
  element("view").replaceChildren(...views.map((one) => new Option(one.name)));
  element("view").addEventListener("change", choose);
  element("window").addEventListener("input", () => (windowWasChosen = true));
  element("reset").addEventListener("click", () => (reset(), draw()));
  for (const id of ["before", "after", "window", "zoom", "difference", "split"]) element(id).addEventListener("input", draw);
  for (const [name, act] of Object.entries(ON_CANVAS)) canvas.addEventListener(name, (event) => view && act(event));
  addEventListener("scroll", () => view && ((pointer = null), readOut()));
  // A browser may put back the controls' values after this script has run, as it does on Back.
  addEventListener("pageshow", () => setTimeout(choose));
  choose();
}
