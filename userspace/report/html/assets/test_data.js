/* Reads which test reaches what. test_data.c writes it, and describes its forms. */

/** @typedef {{name: string, lines: number}} Test */

const TESTS_PER_PART = 256;
const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const DIGIT_BITS = 6;
const DIGIT_MORE = 32;

const scriptUrl = new URL(/** @type {HTMLScriptElement} */ (document.currentScript).src);
/** @type {Map<string, Promise<unknown>>} */
const requestedData = new Map();
/** @type {Map<string, (data: unknown) => void>} */
const dataReceivers = new Map();

/**
 * Each script of data calls this.
 * @param {string} name
 * @param {unknown} data
 */
function receiveData(name, data) {
  const receive = dataReceivers.get(name);
  if (receive) receive(data);
}

/**
 * Loads a script of data from beside this one, once.
 * @param {string} name
 */
function loadData(name) {
  const request = requestedData.get(name) || new Promise((resolve, reject) => {
    const src = new URL(`${name}.js${scriptUrl.search}`, scriptUrl).href;
    const script = make("script", { src });
    dataReceivers.set(name, resolve);
    script.addEventListener("error", () => reject(new Error(`The report lacks its ${name}.js.`)));
    document.head.append(script);
  });
  requestedData.set(name, request);
  return request;
}

/** All tests, sorted by name. Elsewhere, a test is its index here. */
function loadTests() {
  return /** @type {Promise<Test[]>} */ (loadData("tests"));
}

/** @param {string} digits */
function decodeNumbers(digits) {
  const numbers = [];
  let number = 0;
  let weight = 1;
  for (const digit of digits) {
    const value = DIGITS.indexOf(digit);
    number += (value % DIGIT_MORE) * weight;
    weight *= DIGIT_MORE;
    if (value < DIGIT_MORE) {
      numbers.push(number);
      number = 0;
      weight = 1;
    }
  }
  return numbers;
}

/**
 * How many lines of each file a test reaches, by the file's index in the order of paths.
 * @param {number} test
 */
async function loadReach(test) {
  const name = `reach-${Math.floor(test / TESTS_PER_PART)}`;
  const part = /** @type {string[]} */ (await loadData(name));
  const numbers = decodeNumbers(part[test % TESTS_PER_PART]);
  /** @type {Map<number, number>} */
  const reach = new Map();
  for (let at = 0, file = 0; at < numbers.length; at += 2) {
    file += numbers[at];
    reach.set(file, numbers[at + 1]);
  }
  return reach;
}

/**
 * @param {string} set one that starts with "b"
 * @param {number} test
 */
function bitmapHas(set, test) {
  const digit = DIGITS.indexOf(set[1 + Math.floor(test / DIGIT_BITS)]);
  return ((digit >> (test % DIGIT_BITS)) & 1) === 1;
}

/**
 * @param {string} set one that starts with "r"
 * @returns {{first: number, end: number}[]}
 */
function runsOf(set) {
  const lengths = decodeNumbers(set.slice(1));
  const runs = [];
  for (let at = 0, end = 0; at < lengths.length; at += 2) {
    const first = end + lengths[at];
    end = first + lengths[at + 1];
    runs.push({ first, end });
  }
  return runs;
}

/**
 * @param {string} set
 * @param {number} test
 */
function setHas(set, test) {
  if (set[0] === "b") return bitmapHas(set, test);
  return runsOf(set).some(({ first, end }) => first <= test && test < end);
}

/** @param {string} set */
function membersOf(set) {
  const members = [];
  if (set[0] === "b") {
    for (let test = 0; test < (set.length - 1) * DIGIT_BITS; test++) {
      if (bitmapHas(set, test)) members.push(test);
    }
  } else {
    for (const { first, end } of runsOf(set)) {
      for (let test = first; test < end; test++) members.push(test);
    }
  }
  return members;
}
