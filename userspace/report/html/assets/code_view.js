/* The current line of a page of code: the keys that move it, and the bar that describes it. */

const LINES = ".code tbody tr:not(.gap, .removed)";
const UNCOVERED = "tr.missed:not(.context)";

class CodeView {
  /** @param {HTMLElement} bar */
  constructor(bar) {
    this.bar = bar;
    this.rows = /** @type {HTMLTableRowElement[]} */ (findAll(LINES));
    this.uncovered = findAll(UNCOVERED);
    /** @type {HTMLTableRowElement | undefined} */
    this.current = undefined;
    /** @type {(row: HTMLTableRowElement | undefined) => void} */
    this.onSelect = () => {};
    this.position = make("span", { class: "position" });
    this.status = make("span", { class: "status", role: "status" });

    this.addControls();
    for (const group of findAll(".code tbody")) {
      group.style.setProperty("--rows", String(group.childElementCount));
    }
    findOne("main").addEventListener("click", (event) => this.click(event));
    addEventListener("hashchange", () => this.followAnchor());
    this.select(undefined);
    this.followAnchor();
  }

  addControls() {
    /**
     * @param {string} description
     * @param {string} keys the key that goes down, and the one that goes up
     * @param {string} what
     * @param {(row: HTMLTableRowElement, at: number) => boolean} isWanted
     */
    const addPair = (description, keys, what, isWanted) => addKeys(description, {
      [keys[0]]: () => this.go(1, what, isWanted), [keys[1]]: () => this.go(-1, what, isWanted),
    });
    const isUncovered = (/** @type {HTMLElement} */ row) => row.matches(UNCOVERED);

    addPair("Next and previous uncovered line", "np", "uncovered line", isUncovered);
    addPair("The same, a whole stretch at a time", "NP", "uncovered line",
      (row, at) => isUncovered(row) && !this.followsUncovered(at));
    addPair("Next and previous line with a branch or a condition missed", "bB", "missed branch",
      (row) => row.matches(".ran:not(.context)") && row.querySelector(".partial") !== null);
    if (document.querySelector(".added, .gained, .lost")) {
      addPair("Next and previous line that changed, or was gained or lost", "cC", "change",
        (row) => row.matches(".added, .gained, .lost"));
    }
    addPair("Next and previous line", "jk", "line", () => true);
    addKeys("Up to the list of files", { u: () => findOne("nav a").click() });

    const steps = [{ text: "Next ", key: "n", step: 1 }, { text: "Previous ", key: "p", step: -1 }];
    const buttons = steps.map(({ text, key, step }) => {
      const button = makeButton(text, () => this.go(step, "uncovered line", isUncovered),
        { "aria-label": `${text}uncovered line`, "aria-keyshortcuts": key });
      button.append(make("kbd", {}, key));
      button.disabled = !this.uncovered.length;
      return button;
    });
    this.bar.append(make("span", { class: "pair" }, ...buttons), this.position, this.status);
  }

  /**
   * Whether the nearest line with code above a row, in its table, is uncovered.
   * @param {number} at
   */
  followsUncovered(at) {
    let before = at - 1;
    while (before >= 0 && !this.rows[before].matches(".ran, .missed")) before--;
    return before >= 0 && this.rows[before].matches(UNCOVERED) &&
      this.rows[before].closest("table") === this.rows[at].closest("table");
  }

  /** @param {MouseEvent} event */
  click(event) {
    const target = event.target instanceof Element ? event.target : document.body;
    const row = target.closest("tr");
    const link = target.closest("a");
    // A drag selects text, and a link to another page is followed.
    if (!row || !this.rows.includes(row) || String(getSelection()) || (link && !row.id)) return;
    if (link && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
    event.preventDefault();
    this.choose(row === this.current && !target.closest("[data-set]") ? undefined : row);
  }

  followAnchor() {
    const row = document.getElementById(location.hash.slice(1));
    if (row instanceof HTMLTableRowElement) this.select(row);
  }

  /**
   * Moves to the nearest wanted row below or above the current one, around the page's ends.
   * @param {number} step 1 or -1
   * @param {string} what
   * @param {(row: HTMLTableRowElement, at: number) => boolean} isWanted
   */
  go(step, what, isWanted) {
    const count = this.rows.length;
    let at = this.current ? this.rows.indexOf(this.current) : Math.min(-step, 0);
    for (let left = count; left > 0; left--) {
      at = (at + step + count) % count;
      if (isWanted(this.rows[at], at)) {
        this.choose(this.rows[at]);
        this.scrollTo(this.rows[at]);
        return;
      }
    }
    this.status.textContent = `This page has no ${what}.`;
  }

  /**
   * Scrolls only if the row is near an edge, so that the code stays still when it can.
   * @param {HTMLElement} row
   */
  scrollTo(row) {
    const { top, bottom } = row.getBoundingClientRect();
    if (top < innerHeight * 0.2 || bottom > innerHeight * 0.85) row.scrollIntoView();
    const link = row.querySelector("a");
    if (link && !this.bar.contains(document.activeElement)) link.focus({ preventScroll: true });
  }

  /**
   * Selects a row, and makes the page's URL a link to it.
   * @param {HTMLTableRowElement | undefined} row
   */
  choose(row) {
    const url = new URL(location.href);
    url.hash = row ? row.id : "";
    replaceHistory(url);
    this.select(row);
  }

  /** @param {HTMLTableRowElement | undefined} row */
  select(row) {
    if (this.current) this.current.removeAttribute("aria-current");
    if (row) row.setAttribute("aria-current", "true");
    this.current = row;
    const place = row ? this.uncovered.indexOf(row) + 1 : 0;
    const all = plural(this.uncovered.length, "uncovered line");
    this.position.textContent = place ? `${figure(place)} of ${all}` : all;
    this.status.replaceChildren(...(row ? [describeLine(row), ...listOutcomes(row)] : []));
    this.onSelect(row);
  }
}

/**
 * In words, what the colours and the signs of a row say.
 * @param {HTMLTableRowElement} row
 */
function describeLine(row) {
  const count = textOf(row.cells[row.cells.length - 2]);
  /** @type {Record<string, string>} */
  const meanings = {
    ran: count === "1" ? "ran once" : `ran ${count} times`,
    missed: "never ran",
    excluded: "is excluded by a marker",
    added: "is new or changed",
    gained: "did not run in the base",
    lost: "ran in the base",
  };
  const facts = Array.from(row.classList, (name) => meanings[name]).filter(Boolean);
  return `Line ${textOf(row.cells[0])} ${facts.join(", and ") || "has no code"}`;
}

/**
 * A list of what the tooltips of a row say, if it ran and has any.
 * @param {HTMLTableRowElement} row
 */
function listOutcomes(row) {
  const items = findAll("tr.ran > td[title]", row)
    .flatMap((cell) => cell.title.split("\n"))
    .map((text) => make("li", /: (0$|never)/.test(text) ? { class: "drop" } : {}, text));
  return items.length ? [make("ul", { class: "outcomes" }, ...items)] : [];
}
