/* The keys of a page, and the dialog that lists them. */

/** @type {{description: string, actions: Record<string, () => void>}[]} */
const keyGroups = [];

/**
 * @param {string} description
 * @param {Record<string, () => void>} actions by the key's name in a KeyboardEvent
 */
function addKeys(description, actions) {
  keyGroups.push({ description, actions });
}

/** @param {KeyboardEvent} event */
function pressKey(event) {
  // Some keyboards type "/" or "?" with AltGr, which reads as Ctrl and Alt.
  const isChord = (event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isChord || event.metaKey || document.querySelector("dialog[open]")) return;
  if (event.target instanceof HTMLInputElement) {
    if (event.key === "Escape" && !event.target.value) event.target.blur();
    return;
  }
  const group = keyGroups.find(({ actions }) => event.key in actions);
  if (!group) return;
  event.preventDefault();
  group.actions[event.key]();
}

function showKeys() {
  const rows = keyGroups.map(({ description, actions }) => {
    const caps = Object.keys(actions).map((key) => make("kbd", {}, key.replace("Escape", "Esc")));
    return make("tr", {}, make("td", {}, ...caps), make("td", {}, description));
  });
  const dialog = make("dialog", { "aria-label": "Keys" }, make("h2", {}, "Keys"));
  dialog.append(make("table", {}, ...rows), makeButton("Close", () => dialog.close()));
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
}

function startKeys() {
  const button = makeButton("Keys ", showKeys, { id: "keys" });
  button.append(make("kbd", {}, "?"));
  findOne("#tools").append(button);
  addKeys("Show these keys", { "?": showKeys });
  document.addEventListener("keydown", pressKey);
}
