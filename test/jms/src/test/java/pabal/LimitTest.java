package pabal;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.numbers;
import static pabal.support.Messages.receive;
import static pabal.support.Messages.text;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import pabal.support.Await;
import pabal.support.CoreProvider;
import pabal.support.JmsTest;
import pabal.support.NotCore;
import pabal.support.PabalOnly;

/** Bounds on what a queue keeps and on what a consumer holds. */
@PabalOnly
class LimitTest extends JmsTest {
    /** Core's clients have no exception of their own for it. */
    private static final Class<? extends JMSException> FULL =
        PROVIDER instanceof CoreProvider ? JMSException.class : ResourceAllocationException.class;

    @Test
    void fullQueueRefusesUntilThereIsRoom() throws Exception {
        usePolicy("max_messages = 2", "overflow = 'refuse'");
        send(queue, "a", "b");
        var refusal = assertThrows(FULL, () -> send(queue, "c"));
        assertTrue(refusal.getMessage().contains(name), refusal.getMessage());
        try (Connection connection = connect()) {
            expect(session(connection).createConsumer(queue), "a", "b");
        }
        expectQueue(queue);
    }

    @Test
    void limitInBytes() throws Exception {
        usePolicy("max_bytes = '10KiB'");
        send(queue, "가".repeat(3000));
        assertThrows(FULL, () -> send(queue, "나".repeat(3000)));
        assertEquals(1, browse(queue).size());
    }

    @Test
    @NotCore
    void refusedAsynchronousSendIsReported() throws Exception {
        usePolicy("max_messages = 1");
        send(queue, "a");
        BlockingQueue<Throwable> errors = new LinkedBlockingQueue<>();
        Connection connection = connect(QPID ? "jms.forceAsyncSend=true" : "jms.useAsyncSend=true");
        connection.setExceptionListener(errors::add);
        session(connection).createProducer(queue).send(text("b"));
        assertInstanceOf(ResourceAllocationException.class, Await.next(errors));
    }

    @Test
    void transactionThatDoesNotFitFailsWhole() throws Exception {
        usePolicy("max_messages = 2");
        assertThrows(JMSException.class, () -> fill(queue, 3));
        expectQueue(queue);
    }

    @Test
    void fullQueueDropsItsOldest() throws Exception {
        usePolicy("max_messages = 2", "overflow = 'drop-oldest'");
        send(queue, "a", "b", "c", "d");
        assertEquals(List.of("c", "d"), browse(queue));
    }

    @Test
    void fullQueueBlocksOnlyItsProducer() throws Exception {
        usePolicy("max_messages = 2", "overflow = 'block'");
        Connection connection = connect();
        MessageProducer producer = session(connection).createProducer(queue);
        Future<?> sending = inBackground(() -> {
            for (String n : numbers(0, 10)) {
                producer.send(text(n));
            }
        });
        Await.until("the queue is full", () -> browse(queue).size() >= 2);
        session(connection).createProducer(queue("other")).send(text("passes"));
        assertFalse(sending.isDone());

        assertEquals(numbers(0, 10), receive(session(connection).createConsumer(queue), 10));
        sending.get();
    }

    @Test
    void backlogBeyondTheMemoryMarkIsReadBack() throws Exception {
        usePolicy("memory_low = '16KiB'", "memory_high = '64KiB'");
        MessageProducer producer = producer(queue);
        for (int n = 0; n < 500; n++) {
            producer.send(text(Integer.toString(n), "padding", "x".repeat(4000)), n % 5 == 0 ? PERSISTENT : NON_PERSISTENT, 4, 0);
        }
        assertEquals(numbers(0, 500), receive(consumer(queue), 500));
    }

    @Test
    void maxPendingCapsAConsumerUntilItFallsToTheResumeMark() throws Exception {
        usePolicy("max_pending = 4", "resume_factor = 0.5");
        fill(queue, 5);
        MessageConsumer capped = session(PROVIDER.individualAcknowledge(), SYNCHRONOUS_ACKS).createConsumer(queue);
        expect(capped, "0").acknowledge();
        try (Session other = session()) {
            expect(other.createConsumer(queue), "4");
        }

        send(queue, "5");
        expect(capped, "1").acknowledge();
        expect(capped, "2", "3", "5");
    }

    @Test
    void lastValueReplacesTheOneThatWaits() throws Exception {
        usePolicy("last_value_key = 'ticker'");
        send(queue, text("a1", "ticker", "a"), text("b1", "ticker", "b"), text("a2", "ticker", "a"));
        assertEquals(List.of("a2", "b1"), browse(queue).stream().sorted().toList());
        crash();
        send(queue, text("b2", "ticker", "b"));
        expectQueue(queue, "a2", "b2");
    }

    @Test
    void duplicateKeyIsRememberedAcrossACrash() throws Exception {
        usePolicy("duplicate_key = 'order'");
        send(queue, text("a", "order", 1), text("a again", "order", 1));
        crash();
        send(queue, text("a once more", "order", 1), text("b", "order", 2));
        expectQueue(queue, "a", "b");
    }

    @Test
    void policyChangesOnALiveQueue() throws Exception {
        usePolicy("max_messages = 1");
        send(queue, "a");
        assertThrows(FULL, () -> send(queue, "b"));

        broker.reload(policy("max_messages = 10"));
        send(queue, "b");
        expectQueue(queue, "a", "b");
    }
}
