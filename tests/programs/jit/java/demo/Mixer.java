package demo;

/** Small enough to be inlined, and in a file of its own. */
final class Mixer {
    static long mix(long value, long divisor) {
        return divide(value, divisor) + value; /* mix */
    }

    static long divide(long value, long divisor) {
        return value / divisor / divisor / divisor / divisor; /* divide */
    }
}
