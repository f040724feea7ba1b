/* On a page of code: lists the tests that reach the current line, and marks one test's lines. */

/**
 * Marks the rows that a test reaches, and returns how many there are.
 * @param {string[]} sets
 * @param {number} test or NO_TEST
 */
function markTestLines(sets, test) {
  const hasTest = sets.map((set) => test !== NO_TEST && setHas(set, test));
  let count = 0;
  for (const cell of findAll("[data-set]")) {
    const isReached = hasTest[Number(cell.dataset.set)];
    /** @type {HTMLElement} */ (cell.parentElement).classList.toggle("reached", isReached);
    count += Number(isReached);
  }
  document.body.classList.toggle("has-test", test !== NO_TEST);
  return count;
}

/**
 * @param {CodeView} view
 * @param {HTMLElement} aside
 * @param {Test[]} tests
 */
function startCodeTests(view, aside, tests) {
  const sets = textOf(findOne("#test-sets")).split(" ");
  const subject = document.body.classList.contains("source") ? "this file" : "these changes";
  const panel = new TestPanel(aside, tests, false, (test) => {
    panel.chip.append(make("small", {}, plural(markTestLines(sets, test), "line")));
  });

  view.onSelect = (selected) => {
    const row = selected && selected.matches(".ran, .missed") ? selected : undefined;
    const cell = row && row.querySelector("[data-set]");
    const set = row ? cell && sets[Number(cell.getAttribute("data-set"))] : sets[0];
    const members = set ? membersOf(set) : [];
    const who = members.length ? plural(members.length, "test") : "No test";
    const where = row ? `line ${textOf(row.cells[0])}` : subject;
    panel.show(`${who} ${members.length > 1 ? "reach" : "reaches"} ${where}`, members);
  };
  findOne("main").addEventListener("click", (event) => {
    if (event.target instanceof Element && event.target.matches("[data-set]")) panel.setOpen(true);
  });
  const isReached = (/** @type {HTMLElement} */ row) => row.classList.contains("reached");
  addKeys("Next and previous line of the chosen test", {
    l: () => view.go(1, "line of a chosen test", isReached),
    L: () => view.go(-1, "line of a chosen test", isReached),
  });
  addKeys("Let go of the chosen test, and then of the line", {
    Escape: () => (panel.chosen === NO_TEST ? view.choose(undefined) : panel.choose(NO_TEST)),
  });
  view.status.before(panel.chip);
  view.onSelect(view.current);
  panel.restoreChoice();
}
