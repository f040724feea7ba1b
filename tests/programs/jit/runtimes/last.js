// Dies of Ctrl-C's signal while the last function that V8 compiled is still in the dump's buffer.
function hot() {
    let sum = 0;
    for (let i = 0; i < 200000000; i++) sum = (sum * 31 + i) | 0;
    return sum;
}

console.log(process.pid);
hot();
process.kill(process.pid, "SIGINT");
