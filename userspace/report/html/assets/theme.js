/* Light or dark colours: the system's, until the reader switches. */

const THEME_KEY = "profkeep-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === "dark" : systemIsDark.matches;
}

/** Runs before the page is first drawn, so that it does not flash. */
function restoreTheme() {
  try {
    document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) || "";
  } catch (refusal) {
    // Without storage, a choice lasts for one page.
  }
}

/** Switching back to the system's colours forgets the choice, so the page follows it again. */
function switchTheme() {
  const wantsDark = !isDark();
  const name = wantsDark ? "dark" : "light";
  const chosen = wantsDark === systemIsDark.matches ? "" : name;
  document.documentElement.dataset.theme = chosen;
  try {
    localStorage.setItem(THEME_KEY, chosen);
  } catch (refusal) {
    // As above.
  }
}

function startTheme() {
  const button = makeButton("Dark", () => toggle(), { id: "theme", title: "Dark colours (d)" });
  const show = () => button.setAttribute("aria-pressed", String(isDark()));
  const toggle = () => {
    switchTheme();
    show();
  };
  show();
  systemIsDark.addEventListener("change", show);
  // The Back button can bring up a page from before a switch.
  addEventListener("pageshow", (event) => {
    if (event.persisted) restoreTheme();
    show();
  });
  findOne("#tools").append(button);
  addKeys("Switch between light and dark", { d: toggle });
}
