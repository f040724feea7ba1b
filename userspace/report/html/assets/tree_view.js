/*
 * The front page's table of files, with folding, sorting and search.
 *
 * Laying out thousands of rows takes seconds. So the styles hide the rows until this has put those
 * that are wanted into groups, and the browser then lays out only the groups that are in sight.
 */

const ROWS_PER_GROUP = 50;
/** A report of this many files or fewer starts with its folders open. */
const MAX_UNFOLDED_FILES = 40;

class TreeView {
  /** @param {HTMLTableElement} table */
  constructor(table) {
    this.table = table;
    this.head = /** @type {HTMLTableSectionElement} */ (table.tHead);
    this.model = new TreeModel(Array.from(table.tBodies[0].rows));
    /** @type {Set<TreeNode>} The rows that have been given their controls. */
    this.prepared = new Set();
    /** @type {TreeNode[]} */
    this.shown = [];
    this.hasTest = false;
    this.isFlat = readChoice("view") === "list";
    this.headings = [...findAll("th", this.head), make("th", { class: "reached" }, "Reached")];
    this.head.rows[0].append(this.headings[this.model.reachedColumn]);
    this.titles = this.headings.map((heading) => textOf(heading).trim().toLowerCase());
    this.order = {
      column: Math.max(this.titles.indexOf(readChoice("sort").replace(/^-/, "")), NAME_COLUMN),
      isFalling: readChoice("sort").startsWith("-"),
    };
    this.search = makeSearchBox("Find a file", () => {
      saveChoice("find", this.search.value);
      this.renderFromTop();
    });
    this.search.value = readChoice("find");
    this.status = make("span", { class: "status", role: "status" });
    this.treeButton = makeButton("Folders", () => this.setFlat(false));
    this.listButton = makeButton("List", () => this.setFlat(true));
    this.foldButton = makeButton("", () => this.foldAll(), { class: "fold-all" });
    this.addControls();
    this.restoreFolders();
  }

  addControls() {
    const views = make("span", { class: "pair" }, this.treeButton, this.listButton);
    findOne("#tree-bar").append(this.search, views, this.foldButton, this.status);
    this.headings.forEach((heading, column) =>
      heading.replaceChildren(makeButton(textOf(heading).trim(), () => this.sortBy(column))));
    this.search.addEventListener("keydown", (event) => {
      const link = this.table.querySelector("tbody a");
      if (event.key === "Enter" && link instanceof HTMLElement) link.click();
      if (event.key === "ArrowDown") {
        event.preventDefault();
        this.moveFocus(1);
      }
    });
    addKeys("Find a file; Enter opens the first", { "/": () => this.search.select() });
    addKeys("Next and previous row; Enter opens it",
      { j: () => this.moveFocus(1), k: () => this.moveFocus(-1) });
  }

  /** Opens the folders that were open before the reader followed a link, or else the first ones. */
  restoreFolders() {
    const { files, folders } = this.model;
    /** @type {Set<string> | undefined} */
    const saved = Array.isArray(history.state) ? new Set(history.state) : undefined;
    for (const folder of folders) {
      folder.isOpen = saved ? saved.has(folder.path) : files.length <= MAX_UNFOLDED_FILES;
    }
    const wanted = readChoice("folder");
    const revealed = wanted && !saved ? this.model.reveal(wanted) : undefined;
    this.render();
    // The rows have moved what lies below them.
    const target = revealed ? revealed.row : document.querySelector(":target");
    if (target) target.scrollIntoView();
    if (revealed) findOne("button", revealed.row).focus();
  }

  /** @param {boolean} isFlat */
  setFlat(isFlat) {
    this.isFlat = isFlat;
    saveChoice("view", isFlat ? "list" : "");
    if (!isFlat) {
      this.search.value = "";
      saveChoice("find", "");
    }
    this.renderFromTop();
  }

  /**
   * The first click puts the worst on top: the lowest ratio, or the highest number.
   * @param {number} column
   */
  sortBy(column) {
    const isNumber = column !== NAME_COLUMN && !this.headings[column].classList.contains("ratio");
    const isFalling = column === this.order.column ? !this.order.isFalling : isNumber;
    this.order = { column, isFalling };
    saveChoice("sort", (isFalling ? "-" : "") + this.titles[column]);
    this.renderFromTop();
  }

  /**
   * @param {TreeNode[]} folders
   * @param {boolean} isOpen
   */
  setOpen(folders, isOpen) {
    for (const folder of folders) folder.isOpen = isOpen;
    const open = this.model.folders.filter((folder) => folder.isOpen);
    replaceHistory(location.href, open.map((folder) => folder.path));
    this.render();
  }

  foldAll() {
    this.setOpen(this.model.folders, this.model.folders.some((folder) => !folder.isOpen));
  }

  /** @param {Map<number, number> | undefined} reach of the chosen test */
  showTest(reach) {
    this.hasTest = reach !== undefined;
    this.model.setReach(reach || new Map());
    this.render();
  }

  /** @param {number} step */
  moveFocus(step) {
    const nodes = this.shown.filter((node) => node.row.querySelector("a, button"));
    const at = nodes.findIndex((node) => node.row.contains(document.activeElement));
    const next = nodes[Math.max(at + step, 0)];
    if (next) findOne("a, button", next.row).focus();
  }

  /** @param {TreeNode} node */
  prepare(node) {
    const { row } = node;
    this.prepared.add(node);
    row.style.setProperty("--depth", String(node.depth));
    row.cells[NAME_COLUMN].title = node.path;
    drawBar(row.cells[LINES_COLUMN]);
    row.append(make("td", { class: "reached" }));
    if (!node.children) return;
    const name = findOne("b", row.cells[NAME_COLUMN]);
    name.replaceWith(makeButton(textOf(name), () => this.setOpen([node], !node.isOpen)));
  }

  /** @param {TreeNode[]} nodes */
  makeGroup(nodes) {
    for (const node of nodes) {
      if (!this.prepared.has(node)) this.prepare(node);
      if (node.children) {
        findOne("button", node.row).setAttribute("aria-expanded", String(node.isOpen));
      }
      if (this.hasTest) node.row.cells[this.model.reachedColumn].textContent = String(node.reached);
    }
    const group = make("tbody", {}, ...nodes.map((node) => node.row));
    group.style.setProperty("--rows", String(nodes.length));
    return group;
  }

  /** @param {TreeNode[]} nodes */
  showRows(nodes) {
    const focused = document.activeElement;
    const groups = [];
    this.shown = nodes;
    for (const group of Array.from(this.table.tBodies)) group.remove();
    for (let at = 0; at < nodes.length; at += ROWS_PER_GROUP) {
      groups.push(this.makeGroup(nodes.slice(at, at + ROWS_PER_GROUP)));
    }
    this.table.append(...groups);
    // A row loses the focus when it is moved.
    if (focused instanceof HTMLElement && this.table.contains(focused)) {
      focused.focus({ preventScroll: true });
    }
  }

  /** @param {TreeNode[]} files those that the search and the chosen test leave */
  describe(files) {
    if (!files.length) return "No file matches.";
    if (files.length === this.model.files.length && !this.hasTest) return "";
    const ratios = files.map((file) => ratioOf(file.row.cells[LINES_COLUMN]));
    const ran = this.hasTest ? files.map((file) => file.reached) : ratios.map(({ hit }) => hit);
    const sum = (/** @type {number[]} */ numbers) => numbers.reduce((a, b) => a + b);
    const lines = plural(sum(ratios.map(({ total }) => total)), "line");
    return `${plural(files.length, "file")}: ${figure(sum(ran))} of ${lines} ` +
      (this.hasTest ? "reached" : "ran");
  }

  /** After a change of order, a reader who had scrolled down wants to see the first rows. */
  renderFromTop() {
    const section = findOne("#files");
    this.render();
    if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
  }

  render() {
    const { model, order } = this;
    const matches = matcherOf(this.search.value);
    const isWanted = (/** @type {TreeNode} */ node) => !this.hasTest || node.reached > 0;
    const files = model.files.filter((file) => isWanted(file) && matches(file.path));
    const isFlat = this.isFlat || this.search.value.trim() !== "";
    const direction = order.isFalling ? "descending" : "ascending";
    const isAllOpen = model.folders.every((folder) => folder.isOpen);

    this.showRows(isFlat ? model.sort(files, order) : model.unfold(order, isWanted));
    this.table.className = `${isFlat ? "flat" : "nested"}${this.hasTest ? " has-test" : ""}`;

    this.headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    this.headings[order.column].setAttribute("aria-sort", direction);
    this.treeButton.setAttribute("aria-pressed", String(!isFlat));
    this.listButton.setAttribute("aria-pressed", String(isFlat));
    this.foldButton.hidden = isFlat || !model.folders.length;
    this.foldButton.textContent = isAllOpen ? "Close all" : "Open all";
    this.status.textContent = this.describe(files);
  }
}

/**
 * Lets the reader narrow the table to what one test reaches.
 * @param {TreeView} view
 * @param {HTMLElement} aside
 * @param {Test[]} tests
 */
function startTreeTests(view, aside, tests) {
  const panel = new TestPanel(aside, tests, true, async (test) => {
    try {
      const reach = test === NO_TEST ? undefined : await loadReach(test);
      if (test === panel.chosen) view.showTest(reach);
    } catch (failure) {
      view.status.textContent = String(failure);
    }
  });
  view.status.before(panel.chip);
  addKeys("Let go of the chosen test", { Escape: () => panel.choose(NO_TEST) });
  panel.show(plural(tests.length, "test"), tests.map((_, test) => test));
  panel.restoreChoice();
}
