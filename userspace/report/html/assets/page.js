/*
 * What all the scripts use. A page at a file: URL may not load modules, so assets.c joins the
 * scripts into one, and they share one scope. No script parses text as markup.
 */
"use strict";

/**
 * Makes an element. Children that are strings stay text.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * @param {string} text
 * @param {() => void} act
 * @param {Record<string, string>} attributes
 */
function makeButton(text, act, attributes = {}) {
  const button = make("button", { type: "button", ...attributes }, text);
  button.addEventListener("click", act);
  return button;
}

/**
 * @param {string} label
 * @param {() => void} change called after each edit
 */
function makeSearchBox(label, change) {
  const box = make("input", {
    type: "search", placeholder: label, "aria-label": label,
    spellcheck: "false", autocomplete: "off",
  });
  box.addEventListener("input", change);
  return box;
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement[]}
 */
function findAll(selector, within = document) {
  return Array.from(within.querySelectorAll(selector));
}

/**
 * The first match, which the page is known to have.
 * @param {string} selector
 * @param {ParentNode} within
 */
function findOne(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/** @param {Node} node */
function textOf(node) {
  return node.textContent || "";
}

/** @param {number} number */
function figure(number) {
  return number.toLocaleString("en");
}

/**
 * "1 file" or "2,000 files".
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A test of whether a text has all the words of `query`, in any case.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
function matcherOf(query) {
  const words = query.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

/**
 * The counts in a cell or a box that markup.c printed.
 * @param {Element} element
 */
function ratioOf(element) {
  const [hit, total] = textOf(findOne("small", element)).split("/").map(Number);
  return { hit, total };
}

/**
 * The policy forbids styles in a page, so the length of a ratio's bar is set here.
 * @param {HTMLElement} element
 */
function drawBar(element) {
  const { hit, total } = ratioOf(element);
  element.style.setProperty("--share", `${total ? (100 * hit) / total : 0}%`);
}

/**
 * Choices live in the query of the page's URL, so that a link or the Back button restores them.
 * @param {string} name
 */
function readChoice(name) {
  return new URLSearchParams(location.search).get(name) || "";
}

/**
 * Changes the page's URL or its history's state without adding a step to the history.
 * @param {URL | string} url
 * @param {unknown} state
 */
function replaceHistory(url, state = history.state) {
  try {
    history.replaceState(state, "", url);
  } catch (refusal) {
    // A sandboxed frame refuses, and so do some browsers when a key repeats. The page works on.
  }
}

/**
 * @param {string} name
 * @param {string} value "" to forget the choice
 */
function saveChoice(name, value) {
  const url = new URL(location.href);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  replaceHistory(url);
}
