package pabal;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static pabal.support.Messages.body;
import static pabal.support.Messages.deliveryCount;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.text;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.command.ActiveMQMessage;
import org.junit.jupiter.api.Test;
import pabal.support.JmsTest;
import pabal.support.NotAmqp;
import pabal.support.PabalOnly;
import pabal.support.Relay;

/** The broker's own retries. They follow a consumer that closes or is lost; after a rollback ActiveMQ's client retries. */
@PabalOnly
class RetryTest extends JmsTest {
    /** Receives the next message and closes without acknowledging it. */
    private Message abandon(String body) throws JMSException {
        try (Session session = session(CLIENT_ACKNOWLEDGE, PULL)) {
            return expect(session.createConsumer(queue), body);
        }
    }

    @Test
    void delayGrowsWithEachFailure() throws Exception {
        usePolicy("redelivery_delay = '300ms'", "redelivery_multiplier = 3");
        send(queue, "a");
        long start = System.currentTimeMillis();
        abandon("a");
        assertEquals(2, deliveryCount(abandon("a")));
        assertEquals(3, deliveryCount(abandon("a")));
        assertTrue(System.currentTimeMillis() - start >= 300 + 900);
    }

    @Test
    void waitingMessageHoldsUpOnlyItsGroup() throws Exception {
        usePolicy("redelivery_delay = '2s'");
        send(queue, text("a1", "JMSXGroupID", "a"), text("a2", "JMSXGroupID", "a"), text("other"));
        abandon("a1");
        expect(consumer(queue), "other", "a1", "a2");
    }

    @Test
    void lostConsumersUseUpTheDeliveryLimit() throws Exception {
        usePolicy("delivery_limit = 2", "dead_letter_queue = '{queue}.dead'");
        send(queue, "a");
        Relay relay = closeLater(new Relay(broker));
        for (int attempt = 1; attempt <= 2; attempt++) {
            Session session = connectTo(relay.url(), PULL).createSession(false, CLIENT_ACKNOWLEDGE);
            assertEquals(attempt, deliveryCount(expect(session.createConsumer(queue), "a")));
            relay.cut();
        }

        Message dead = expect(consumer(queue("dead")), "a");
        if (dead instanceof ActiveMQMessage original) {
            assertEquals(queue, original.getOriginalDestination());
            assertNotNull(dead.getStringProperty("dlqDeliveryFailureCause"));
        }
        expectQueue(queue);
    }

    @Test
    void unseenPrefetchIsNoFailure() throws Exception {
        usePolicy("delivery_limit = 1");
        send(queue, "a");
        try (MessageConsumer consumer = consumer(queue)) {
            awaitPrefetched(queue);
        }
        expectQueue(queue, "a");
    }

    @Test
    void closingAConnectionBlamesNoIdleConsumer() throws Exception {
        usePolicy("delivery_limit = 1");
        send(queue, "a");
        send(queue("busy"), "later");
        try (var connection = connect()) {
            session(connection).createConsumer(queue);
            awaitPrefetched(queue);
            expect(session(connection).createConsumer(queue("busy")), "later");
        }
        expectQueue(queue, "a");
    }

    /** Qpid JMS acknowledges as it receives, and what a transaction has acknowledged does not time out. */
    @Test
    @NotAmqp
    void transactionCannotCommitWhatItsConsumerHasLost() throws Exception {
        usePolicy("consumer_timeout = '300ms'");
        send(queue, "order");
        Session slow = session(Session.SESSION_TRANSACTED, PULL);
        expect(slow.createConsumer(queue), "order");
        slow.createProducer(queue("done")).send(text("receipt"));
        expect(consumer(queue), "order");

        assertThrows(JMSException.class, slow::commit);
        expectQueue(queue("done"));
    }

    @Test
    void failureCountSurvivesACrash() throws Exception {
        usePolicy("delivery_limit = 3");
        Message message = text("a");
        send(queue, message);
        abandon("a");
        abandon("a");
        assertEquals(List.of("a"), browse(queue));
        send(queue("barrier"), "confirmed after the counts were written");
        crash();

        abandon("a");
        assertEquals("a", body(deadLetter(message)));
    }

    @Test
    void deadLetterWithNoRouteIsKept() throws Exception {
        usePolicy("delivery_limit = 1", "dead_letter_exchange = 'missing'");
        send(queue, "a");
        abandon("a");
        expect(consumer(PROVIDER.queue("pabal.unrouted")), "a");
    }

    @Test
    void consumerThatHoldsAMessageTooLongLosesIt() throws Exception {
        usePolicy("consumer_timeout = '500ms'");
        send(queue, "a");
        expect(session(CLIENT_ACKNOWLEDGE, PULL).createConsumer(queue), "a");
        assertTrue(expect(consumer(queue), "a").getJMSRedelivered());
    }
}
