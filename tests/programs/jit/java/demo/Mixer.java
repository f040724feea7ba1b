package demo;

/** Small enough to be inlined, and in a file of its own. */
final class Mixer {
    static long mix(long value, long divisor) {
        return divide(value, divisor) + value; /* mix */
    }

    /** One of HotSpot's compilers calls a function for longs, and the other loses the line of ints. */
    static long divide(long value, long divisor) {
        int by = (int) divisor;
        return (int) value / by / by / by / divisor / divisor / divisor; /* divide */
    }
}
