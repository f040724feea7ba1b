// Compiles as many small functions as its argument says, and runs each for a moment.
"use strict";

const count = Number(process.argv[2]);
let sum = 0;
for (let i = 0; i < count; i++) {
    const made = new Function(
        "x", `let y = x; for (let j = 0; j < 200; j++) y = (y * ${i + 3} + j) | 0; return y;`);
    for (let k = 0; k < 5; k++)
        sum += made(k);
}
process.exitCode = Number.isFinite(sum) ? 0 : 1;
