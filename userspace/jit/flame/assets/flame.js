/*
 * Adds zooming, search and details to the picture that picture.c prints, and fits it to the window.
 * It runs in an SVG file and in a web page alike.
 */
"use strict";

// In pixels, as in picture.c.
const MARGIN = 12;
const TEXT_INSET = 3;
const BASELINE = 13;
const CHARACTER_WIDTH = 7.25;
const MIN_LABEL_CHARACTERS = 3;
// Narrower boxes cannot be seen, and would only slow the browser down.
const MIN_BOX_WIDTH = 0.05;
const POINTER_GAP = 14;

const SVG = "http://www.w3.org/2000/svg";
const HTML = "http://www.w3.org/1999/xhtml";

/**
 * @typedef {object} Box
 * @property {Element} group
 * @property {Element} rect
 * @property {Element | null} text
 * @property {string} name
 * @property {string} details
 * @property {number} start the weight to its left
 * @property {number} weight
 * @property {number} depth
 * @property {Box | undefined} caller
 * @property {Box[]} callees
 * @property {Graph} graph
 */

/**
 * The boxes of one event. Each is followed by its callees.
 * @typedef {{boxes: Box[], zoomed: Box | null}} Graph
 */

const picture = /** @type {Element} */ (document.getElementById("flame"));
/** @type {Map<Element | null, Box>} */
const boxOfGroup = new Map();
/** @type {Box | undefined} The one whose details are shown. */
let current;

/** @param {Element} element @returns {Graph} */
function readGraph(element) {
  /** @type {Graph} */
  const graph = { boxes: [], zoomed: null };
  /** @type {Box[]} The latest box at each depth. */
  const path = [];
  for (const group of element.querySelectorAll(".box")) {
    const [title, rect, text] = group.children;
    const details = title.textContent || "";
    const [start, weight, depth] = ["start", "weight", "depth"].map(
      (name) => Number(group.getAttribute(`data-${name}`)));
    const name = details.split("\n")[0];
    const caller = path[depth - 1];
    path[depth] = { group, rect, text, name, details, start, weight, depth, caller, graph,
      callees: [] };
    if (caller) caller.callees.push(path[depth]);
    graph.boxes.push(path[depth]);
    boxOfGroup.set(group, path[depth]);
    // Or else the browser would show the details a second time.
    group.setAttribute("aria-label", details);
    title.remove();
  }
  return graph;
}

/** @param {Box} box @param {number} x @param {number} width */
function placeBox(box, x, width) {
  const room = Math.floor((width - 2 * TEXT_INSET) / CHARACTER_WIDTH);
  box.rect.setAttribute("x", String(x));
  box.rect.setAttribute("width", String(width > 2 ? width - 1 : width));
  if (room < MIN_LABEL_CHARACTERS) {
    if (box.text) box.text.remove();
    box.text = null;
    return;
  }
  const characters = [...box.name];
  box.text = box.text || box.group.appendChild(document.createElementNS(SVG, "text"));
  box.text.setAttribute("x", String(x + TEXT_INSET));
  box.text.setAttribute("y", String(Number(box.rect.getAttribute("y")) + BASELINE));
  box.text.textContent =
    characters.length > room ? characters.slice(0, room - 1).join("") + "\u2026" : box.name;
}

/**
 * The zoomed box and its callers get the whole width.
 * @param {Graph} graph
 */
function layOut(graph) {
  const zoomed = graph.zoomed || graph.boxes[0];
  const fullWidth = picture.getBoundingClientRect().width - 2 * MARGIN;
  const scale = fullWidth / (zoomed.weight || 1);
  const callers = new Set();
  const inside = new Set();
  for (let box = zoomed.caller; box; box = box.caller) callers.add(box);
  for (const box of graph.boxes) {
    const isCaller = callers.has(box);
    const isInside = box === zoomed ||
      (inside.has(box.caller) && box.weight * scale >= MIN_BOX_WIDTH);
    box.group.classList.toggle("caller", isCaller);
    box.group.classList.toggle("hidden", !isCaller && !isInside);
    if (isCaller) placeBox(box, MARGIN, fullWidth);
    if (!isInside) continue;
    inside.add(box);
    placeBox(box, MARGIN + (box.start - zoomed.start) * scale, box.weight * scale);
  }
}

/** @param {Graph} graph @param {Box | null} box */
function zoom(graph, box) {
  graph.zoomed = box && box.caller ? box : null;
  layOut(graph);
  resetButton.toggleAttribute("disabled", !graphs.some((each) => each.zoomed));
}

function resetZoom() {
  for (const graph of graphs) zoom(graph, null);
}

/**
 * Names such as "JS:*fib" are full of the signs of regular expressions. So the query is first taken
 * as plain text, and as an expression only if no name has that text.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
function makeMatcher(query) {
  /** @param {string} name */
  const hasText = (name) => name.toLowerCase().includes(query.toLowerCase());
  if ([...boxOfGroup.values()].some((box) => box.caller && hasText(box.name))) return hasText;
  try {
    const expression = new RegExp(query, "i");
    return (name) => expression.test(name);
  } catch (notAnExpression) {
    return hasText;
  }
}

/**
 * Returns the share of the graph that matches. A match below another is not counted again.
 * @param {Graph} graph @param {(name: string) => boolean} matches
 */
function markMatches(graph, matches) {
  const counted = new Set();
  let weight = 0;
  for (const box of graph.boxes.slice(1)) {
    const isMatch = box.group.classList.toggle("match", matches(box.name));
    if (isMatch && !counted.has(box.caller)) weight += box.weight;
    if (isMatch || counted.has(box.caller)) counted.add(box);
  }
  return weight / (graph.boxes[0].weight || 1);
}

function search() {
  const query = searchField.value;
  const matches = query ? makeMatcher(query) : () => false;
  const shares = graphs.map((graph) => `${(100 * markMatches(graph, matches)).toFixed(2)}%`);
  picture.classList.toggle("searching", query !== "");
  matchedText.textContent = query ? `matches ${shares.join(", ")}` : "";
}

/**
 * Shows a box's details near a point of the window.
 * @param {Box | undefined} box
 */
function showDetails(box, x = 0, y = 0) {
  if (current) current.group.classList.remove("current");
  current = box;
  detailsPanel.hidden = !box;
  if (!box) return;
  box.group.classList.add("current");
  detailsPanel.textContent = box.details;
  const frame = picture.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = detailsPanel;
  const fitsBelow = y + POINTER_GAP + height < Math.min(innerHeight, frame.bottom);
  const left = Math.max(0, Math.min(x + POINTER_GAP, frame.right - MARGIN - width));
  const top = fitsBelow ? y + POINTER_GAP : Math.max(0, y - POINTER_GAP - height);
  detailsPanel.style.left = `${left - frame.left}px`;
  detailsPanel.style.top = `${top - frame.top}px`;
}

/** @param {Event} event */
function boxAt(event) {
  return boxOfGroup.get(/** @type {Element} */ (event.target).closest(".box"));
}

/**
 * The box to which an arrow key leads.
 * @param {Box} box @param {string} key
 */
function neighbour(box, key) {
  /** @param {Box} other */
  const isShown = (other) => !other.group.classList.contains("hidden");
  if (key === "ArrowUp") return box.caller;
  if (key === "ArrowDown") {
    return box.callees.filter(isShown).sort((a, b) => b.weight - a.weight)[0];
  }
  const row = box.caller ? box.graph.boxes : graphs.map((graph) => graph.boxes[0]);
  const level = row.filter((other) => other.depth === box.depth && isShown(other));
  return level[level.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
}

/** @param {Box} box */
function select(box) {
  box.rect.scrollIntoView({ block: "nearest" });
  const { left, bottom } = box.rect.getBoundingClientRect();
  showDetails(box, left, bottom - POINTER_GAP / 2);
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  const isTyping = event.target === searchField;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") {
    if (!searchField.value) resetZoom();
    searchField.value = "";
    searchField.blur();
    search();
  } else if (event.key === "/" && !isTyping) {
    searchField.focus();
  } else if (event.key.startsWith("Arrow") && !isTyping && graphs.length) {
    select(current ? neighbour(current, event.key) || current : graphs[0].boxes[0]);
  } else if (event.key === "Enter" && current && !isTyping && event.target !== resetButton) {
    zoom(current.graph, current);
    select(current);
  } else {
    return;
  }
  event.preventDefault();
}

/** @param {Element} parent @param {string} tag @param {Record<string, string>} attributes */
function addHtml(parent, tag, attributes) {
  const element = /** @type {HTMLElement} */ (document.createElementNS(HTML, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

const graphs = [...picture.querySelectorAll(".graph")].map(readGraph);
const overlay = picture.appendChild(document.createElementNS(SVG, "foreignObject"));
const tools = addHtml(overlay, "div", { id: "tools" });
const matchedText = addHtml(tools, "span", { id: "matched", role: "status" });
const searchField = /** @type {HTMLInputElement} */ (addHtml(tools, "input", {
  id: "search", type: "search", placeholder: "Search (/)", "aria-label": "Search" }));
const resetButton = addHtml(tools, "button", { id: "reset", disabled: "" });
const detailsPanel = addHtml(overlay, "div", { id: "details", role: "status", hidden: "" });

function startPage() {
  overlay.id = "overlay";
  overlay.setAttribute("width", "100%");
  overlay.setAttribute("height", "100%");
  picture.setAttribute("width", "100%");
  picture.classList.add("scripted");
  resetButton.textContent = "Reset zoom";
  resetButton.addEventListener("click", resetZoom);
  searchField.addEventListener("input", search);
  picture.addEventListener("click", (event) => {
    const box = boxAt(event);
    if (box) zoom(box.graph, box);
  });
  addEventListener("mousemove", (event) => showDetails(boxAt(event), event.x, event.y));
  picture.addEventListener("mouseleave", () => showDetails(undefined));
  addEventListener("keydown", handleKey);
  addEventListener("resize", () => graphs.forEach(layOut));
  graphs.forEach(layOut);
  document.documentElement.classList.add("ready");
}

startPage();
