package demo;

import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

/**
 * Runs copies of one class under new names, and drops each, so that the JVM reuses the addresses of
 * their code. Prints when each copy started and ended, by CLOCK_MONOTONIC.
 */
public final class Churn extends ClassLoader {
    public static final class Copy000 implements LongUnaryOperator {
        public long applyAsLong(long value) {
            for (int i = 0; i < 300; i++)
                value = (long) Math.sqrt(value + i);
            return value;
        }
    }

    static void run(String original, String name) throws Exception {
        byte[] bytes = original.replace("Copy000", name).getBytes(StandardCharsets.ISO_8859_1);
        Class<?> copy = new Churn().defineClass(null, bytes, 0, bytes.length);
        LongUnaryOperator operator = (LongUnaryOperator) copy.getConstructor().newInstance();
        long start = System.nanoTime();

        for (long end = Work.cpuTime() + 15_000_000; Work.cpuTime() < end;)
            for (int i = 0; i < 100; i++)
                Work.result = operator.applyAsLong(i);
        System.out.println(name + " " + start + " " + System.nanoTime());
    }

    public static void main(String[] unused) throws Exception {
        byte[] bytes = Churn.class.getResourceAsStream("Churn$Copy000.class").readAllBytes();

        for (int number = 100; number < 150; number++) {
            run(new String(bytes, StandardCharsets.ISO_8859_1), "Copy" + number);
            System.gc();
        }
    }
}
