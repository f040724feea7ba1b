// Spins until a signal in the last function that V8 compiles, which so stays in the dump's buffer.
const { writeSync } = require("fs");
const line = Buffer.from(`${process.pid}\n`);

function hot(rounds) {
    let sum = 0;
    for (let round = 0; ; round++) {
        for (let i = 0; i < 1000000; i++) sum = (sum * 31 + i) | 0;
        writeSync(1, line, 0, round === rounds ? line.length : 0);
    }
}

hot(150);
