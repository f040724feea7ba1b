package demo;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;

/**
 * Takes steps from its arguments, and then from its input if the last argument is "-". It prints
 * each step when that is done.
 */
public final class Work {
    static volatile long divisor = 3, result;

    static long spin(long value) {
        long by = divisor;
        for (int i = 0; i < 2000; i++)
            value = Mixer.mix(value | 1L << 30, by); /* spin */
        return value;
    }

    static long spin(double value, String[] unused) {
        for (int i = 0; i < 4000; i++)
            value = Math.sqrt(value + i); /* overload */
        return (long) value;
    }

    static long later(long value) {
        long by = divisor;
        for (int i = 0; i < 2000; i++)
            value = Mixer.divide(value | 1L << 30, by);
        return value;
    }

    static long cpuTime() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    /** Runs for 0.4 s of CPU time, however busy the machine is. */
    static void repeat(boolean isLater) {
        for (long end = cpuTime() + 400_000_000; cpuTime() < end;)
            for (int i = 0; i < 50; i++)
                result = isLater ? later(i) : spin(i) + spin(i, null);
    }

    static void take(String step) throws Exception {
        switch (step) {
        case "spin":
        case "later":
            repeat(step.equals("later"));
            break;
        case "ready":
            break;
        case "kill":
            new ProcessBuilder("sh", "-c", "kill -KILL $PPID").start().waitFor();
            break;
        default:
            throw new IllegalArgumentException(step);
        }
        System.out.println(step);
    }

    public static void main(String[] steps) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String step : steps) {
            if (!step.equals("-"))
                take(step);
            else
                for (String line; (line = input.readLine()) != null;)
                    take(line);
        }
    }
}
