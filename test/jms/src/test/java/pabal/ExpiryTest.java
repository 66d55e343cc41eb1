package pabal;

import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.numbers;
import static pabal.support.Messages.text;

import jakarta.jms.InvalidDestinationException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.advisory.DestinationSource;
import org.junit.jupiter.api.Test;
import pabal.support.ActiveMq;
import pabal.support.Await;
import pabal.support.JmsTest;
import pabal.support.PabalOnly;

/** Messages and destinations that time removes. */
@PabalOnly
class ExpiryTest extends JmsTest {
    private static final String REDIRECT = "expiry_queue = '{queue}.expired'";

    @Test
    void messageExpiresInTheMiddleOfAQueueWithNoConsumer() throws Exception {
        fill(queue, 5000);
        Message brief = text("brief");
        producer(queue).send(brief, PERSISTENT, 4, 300);
        send(queue, "5000");

        Message dead = expired(brief);
        assertTrue(System.currentTimeMillis() >= brief.getJMSExpiration());
        assertEquals(0, dead.getJMSExpiration());
        if (PROVIDER instanceof ActiveMq) {
            assertEquals(brief.getJMSExpiration(), dead.getLongProperty("originalExpiration"));
        }
        assertEquals(numbers(0, 5001), browse(queue));
    }

    @Test
    void defaultAppliesWhereTheSenderSetNone() throws Exception {
        usePolicy("default_ttl = '200ms'", REDIRECT);
        producer(queue).send(text("own"), PERSISTENT, 4, 600_000);
        send(queue, "default");
        expect(consumer(queue("expired")), "default");
        assertEquals(List.of("own"), browse(queue));
    }

    @Test
    void forcedValueShortensTheSenders() throws Exception {
        usePolicy("forced_ttl = '200ms'", REDIRECT);
        producer(queue).send(text("a"), PERSISTENT, 4, 600_000);
        expect(consumer(queue("expired")), "a");
    }

    /** The client drops what it finds expired, so the broker must also rewrite the header. */
    @Test
    void forcedValueLengthensTheSenders() throws Exception {
        usePolicy("forced_ttl = '1h'");
        Message brief = text("a");
        producer(queue).send(brief, PERSISTENT, 4, 200);
        Await.until("the sender's time is up", () -> System.currentTimeMillis() > brief.getJMSExpiration());
        expectQueue(queue, "a");
    }

    @Test
    void expiredMessageCanBeDeleted() throws Exception {
        usePolicy("ttl = '200ms'", "on_expiry = 'delete'");
        send(queue, "a");
        Await.until("it has expired", () -> browse(queue).isEmpty());
        expectQueue(PROVIDER.queue(PROVIDER.expiryQueue()));
    }

    @Test
    void idleQueueIsRemovedOnceItIsEmpty() throws Exception {
        usePolicy("remove_idle_after = '300ms'");
        DestinationSource source = activeMq().getDestinationSource();
        send(queue, "a");
        Await.until("the queue is listed", () -> source.getQueues().contains(ActiveMq.CLIENT.queue(name)));
        expectQueue(queue, "a");
        Await.until("the queue is removed", () -> !source.getQueues().contains(ActiveMq.CLIENT.queue(name)));
    }

    @Test
    void absentDurableSubscriberIsRemoved() throws Exception {
        usePolicy("remove_unused_after = '300ms'");
        Session session = session(clientId("billing"));
        session.createDurableSubscriber(topic, "audit").close();
        send(topic, "a");

        // Looking at the subscription would count as using it, so a queue that is left later marks the time.
        DestinationSource source = activeMq().getDestinationSource();
        try (MessageConsumer user = consumer(queue)) {
            Await.until("the queue is listed", () -> source.getQueues().contains(ActiveMq.CLIENT.queue(name)));
        }
        Await.until("the queue is removed", () -> !source.getQueues().contains(ActiveMq.CLIENT.queue(name)));
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("audit"));
    }
}
