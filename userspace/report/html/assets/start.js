/* Starts what a page has. This runs in the page's head, before there is any content. */

async function start() {
  const tree = document.getElementById("tree");
  const aside = document.getElementById("tests");
  const view =
    tree instanceof HTMLTableElement ? new TreeView(tree) : new CodeView(findOne("#code-bar"));

  findAll(".totals .ratio").forEach(drawBar);
  if (aside) {
    try {
      const tests = await loadTests();
      if (view instanceof TreeView) startTreeTests(view, aside, tests);
      else startCodeTests(view, aside, tests);
    } catch (failure) {
      aside.textContent = String(failure);
    }
  }
  // These come last, so that the list of keys has the page's own on top.
  startTheme();
  startKeys();
  document.documentElement.classList.add("ready");
}

document.documentElement.classList.add("scripted");
restoreTheme();
document.addEventListener("DOMContentLoaded", start);
