package pabal.support;

import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.fail;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;

/** Waits for conditions. The patience only bounds a failing test; a passing one never uses it up. */
public final class Await {
    public static final long PATIENCE_MILLIS = Long.getLong("patience", 30_000);

    private Await() {}

    public static void until(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.currentTimeMillis() + PATIENCE_MILLIS;
        while (!condition.call()) {
            if (System.currentTimeMillis() > deadline) {
                fail("gave up waiting until " + what);
            }
            Thread.sleep(10);
        }
    }

    public static <T> T next(BlockingQueue<T> events) throws InterruptedException {
        T event = events.poll(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
        assertNotNull(event, "nothing happened");
        return event;
    }
}
