/* The files and folders of the front page, read from the rows that file_tree.c printed. */

/**
 * @typedef {object} TreeNode
 * @property {HTMLTableRowElement} row
 * @property {string} path a folder's ends in "/"
 * @property {number} depth
 * @property {TreeNode | undefined} parent
 * @property {TreeNode[] | undefined} children for a folder
 * @property {boolean} isOpen
 * @property {number} reached how many of its lines the chosen test reaches
 */

/** @typedef {{column: number, isFalling: boolean}} TreeOrder */

const NAME_COLUMN = 0;
const LINES_COLUMN = 1;
const nameOrder = new Intl.Collator("en", { numeric: true });

class TreeModel {
  /** @param {HTMLTableRowElement[]} rows */
  constructor(rows) {
    /** @type {TreeNode[]} */
    this.roots = [];
    /** @type {TreeNode[]} In the order of their paths. */
    this.files = [];
    /** @type {TreeNode[]} */
    this.folders = [];
    /** @type {Map<string, TreeNode>} */
    const foldersByPath = new Map();
    for (const row of rows) {
      const cell = /** @type {Element} */ (row.firstElementChild);
      const parent = foldersByPath.get(textOf(/** @type {Element} */ (cell.firstElementChild)));
      /** @type {TreeNode} */
      const node = {
        row, parent, path: textOf(cell), depth: parent ? parent.depth + 1 : 0,
        children: row.className === "folder" ? [] : undefined, isOpen: false, reached: 0,
      };
      (parent && parent.children ? parent.children : this.roots).push(node);
      (node.children ? this.folders : this.files).push(node);
      if (node.children) foldersByPath.set(node.path, node);
    }
    /** The column of `reached` comes after those that the page has. */
    this.reachedColumn = rows[0].cells.length;
  }

  /** @param {Map<number, number>} reach as loadReach() gives it */
  setReach(reach) {
    for (const node of [...this.files, ...this.folders]) node.reached = 0;
    for (const [file, lines] of reach) {
      /** @type {TreeNode | undefined} */
      let node = this.files[file];
      for (; node; node = node.parent) node.reached += lines;
    }
  }

  /**
   * The number by which a column sorts. It is NaN for a ratio of nothing.
   * @param {TreeNode} node
   * @param {number} column
   */
  sortValue(node, column) {
    if (column === this.reachedColumn) return node.reached;
    const cell = node.row.cells[column];
    if (!cell.classList.contains("ratio")) return Number(textOf(cell));
    const { hit, total } = ratioOf(cell);
    return hit / total;
  }

  /**
   * By name, folders come first. By a ratio, rows that have none come last.
   * @param {TreeNode[]} nodes
   * @param {TreeOrder} order
   */
  sort(nodes, { column, isFalling }) {
    const sign = isFalling ? -1 : 1;
    if (column === NAME_COLUMN) {
      return [...nodes].sort((a, b) =>
        Number(!a.children) - Number(!b.children) || sign * nameOrder.compare(a.path, b.path));
    }
    return nodes
      .map((node) => ({ node, value: sign * this.sortValue(node, column) }))
      .sort((a, b) => Number(isNaN(a.value)) - Number(isNaN(b.value)) || a.value - b.value || 0)
      .map(({ node }) => node);
  }

  /**
   * The nodes to show as a tree, from the top down.
   * @param {TreeOrder} order
   * @param {(node: TreeNode) => boolean} isWanted
   * @param {TreeNode[]} nodes
   * @returns {TreeNode[]}
   */
  unfold(order, isWanted, nodes = this.roots) {
    return this.sort(nodes.filter(isWanted), order).flatMap((node) =>
      [node, ...this.unfold(order, isWanted, (node.isOpen && node.children) || [])]);
  }

  /**
   * Opens the folders down to `path`, and returns the last of them.
   * @param {string} path
   */
  reveal(path) {
    const found = this.folders.find((folder) => folder.path.startsWith(path));
    for (let node = found; node; node = node.parent) node.isOpen = true;
    return found;
  }
}
