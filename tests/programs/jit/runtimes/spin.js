// Spins in a hot function. With "forever" it then says its pid, and goes on until a signal.
function hot(count) {
    let sum = 0;
    for (let i = 0; i < count; i++) sum = (sum * 31 + i) | 0; /* hot */
    return sum;
}

// A bound function is not inlined through an array of several.
const targets = [hot, hot.bind(null)];

function outer() {
    let sum = 0;
    for (let i = 0; i < 400; i++) sum += targets[i & 1](200000);
    return sum;
}

outer();
console.log(process.pid);
while (process.argv[2] === "forever") outer();
