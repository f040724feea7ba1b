/* The panel beside a page: a list of tests to search, of which one can be chosen. */

const NO_TEST = -1;
const TESTS_AT_ONCE = 200;

class TestPanel {
  /**
   * @param {HTMLElement} aside
   * @param {Test[]} tests
   * @param {boolean} showsLines whether each test has its number of lines beside it
   * @param {(test: number) => void} onChoice
   */
  constructor(aside, tests, showsLines, onChoice) {
    this.aside = aside;
    this.tests = tests;
    this.showsLines = showsLines;
    this.onChoice = onChoice;
    this.chosen = NO_TEST;
    /** @type {number[]} */
    this.members = [];
    this.heading = make("h2");
    this.search = makeSearchBox("Find a test", () => this.render(TESTS_AT_ONCE));
    this.list = make("ul");
    /** Names the chosen test, and lets go of it. The page puts this where it stays in sight. */
    this.chip = makeButton("", () => this.choose(NO_TEST), { class: "chip", hidden: "" });
    const close = makeButton("×", () => this.setOpen(false), { "aria-label": "Close the tests" });
    const hint = make("p", { class: "dim" },
      showsLines ? "Each with how many lines it reaches." : "Choose one to see its lines.");
    aside.append(make("div", { class: "head" }, this.heading, close), hint, this.search, this.list);
    findOne("#tools").prepend(makeButton("Tests", () => this.focus(), { id: "open-tests" }));

    this.search.addEventListener("keydown", (event) => {
      const first = this.list.querySelector("button");
      if (event.key === "Enter" && first) {
        first.click();
        this.search.blur();
      }
    });
    addKeys("Find a test", { t: () => this.focus() });
    document.addEventListener("click", (event) => this.passChoiceOn(event), true);
    document.addEventListener("auxclick", (event) => this.passChoiceOn(event), true);
  }

  /** Chooses the test that the page's URL names, if any. */
  restoreChoice() {
    const name = readChoice("test");
    const test = this.tests.findIndex((candidate) => candidate.name === name);
    if (!name || test === NO_TEST) return;
    this.choose(test);
    const item = this.list.querySelector("[aria-pressed=true]");
    if (item instanceof HTMLElement) this.list.scrollTop = item.offsetTop - innerHeight / 2;
  }

  /**
   * A narrow window has room for the panel only over the page, and so shows it on demand.
   * @param {boolean} isOpen
   */
  setOpen(isOpen) {
    this.aside.classList.toggle("open", isOpen);
  }

  focus() {
    this.setOpen(true);
    this.search.focus();
  }

  /**
   * A link to another page of the report takes the chosen test along.
   * @param {MouseEvent} event
   */
  passChoiceOn(event) {
    const link = event.target instanceof Element && event.target.closest("a");
    if (!link || (link.getAttribute("href") || "#").startsWith("#")) return;
    const url = new URL(link.href);
    if (this.chosen === NO_TEST) url.searchParams.delete("test");
    else url.searchParams.set("test", this.tests[this.chosen].name);
    link.href = url.href;
  }

  /** @param {number} test or NO_TEST */
  choose(test) {
    const name = test === NO_TEST ? "" : this.tests[test].name;
    this.chosen = test;
    saveChoice("test", name);
    this.chip.hidden = test === NO_TEST;
    this.chip.title = `Stop showing only ${name}`;
    this.chip.replaceChildren(make("bdi", {}, name));
    for (const button of findAll("[value]", this.list)) {
      button.setAttribute("aria-pressed", String(button.getAttribute("value") === String(test)));
    }
    this.setOpen(false);
    this.onChoice(test);
  }

  /**
   * @param {string} heading
   * @param {number[]} members
   */
  show(heading, members) {
    this.heading.textContent = heading;
    this.members = members;
    this.aside.classList.toggle("empty", !members.length);
    this.render(TESTS_AT_ONCE);
    this.list.scrollTop = 0;
  }

  /** @param {number} test */
  makeItem(test) {
    const { name, lines } = this.tests[test];
    const button = makeButton("", () => this.choose(test === this.chosen ? NO_TEST : test),
      { value: String(test), "aria-pressed": String(test === this.chosen) });
    button.append(make("bdi", {}, name));
    if (this.showsLines) {
      button.append(make("small", { title: plural(lines, "line") }, figure(lines)));
    }
    return make("li", {}, button);
  }

  /** @param {number} limit */
  render(limit) {
    const matches = matcherOf(this.search.value);
    const found = this.members.filter((test) => matches(this.tests[test].name));
    this.list.replaceChildren(...found.slice(0, limit).map((test) => this.makeItem(test)));
    if (found.length > limit) {
      const more = makeButton(`${figure(found.length - limit)} more…`, () => {
        this.render(2 * limit);
        findOne("button", this.list.children[limit]).focus();
      }, { class: "more" });
      this.list.append(make("li", {}, more));
    } else if (!found.length && this.members.length) {
      this.list.append(make("li", { class: "dim" }, "No test has that in its name."));
    }
  }
}
