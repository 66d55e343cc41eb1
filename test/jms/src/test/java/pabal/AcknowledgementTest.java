package pabal;

import static jakarta.jms.DeliveryMode.PERSISTENT;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static pabal.support.Messages.body;
import static pabal.support.Messages.deliveryCount;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.numbers;
import static pabal.support.Messages.receive;
import static pabal.support.Messages.text;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import org.apache.activemq.command.ActiveMQMessage;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import pabal.support.Await;
import pabal.support.JmsTest;
import pabal.support.OpenWireOnly;
import pabal.support.PabalOnly;
import pabal.support.Relay;

/** What each way of acknowledging consumes, and how the rest comes back. */
class AcknowledgementTest extends JmsTest {
    @ParameterizedTest
    @ValueSource(ints = {AUTO_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE})
    void automaticModesConsume(int mode) throws Exception {
        consumeAll(mode, prefetch(10), SYNCHRONOUS_ACKS);
    }

    @Test
    @OpenWireOnly
    void optimizedAcknowledgeConsumes() throws Exception {
        consumeAll(AUTO_ACKNOWLEDGE, "jms.optimizeAcknowledge=true", prefetch(10), SYNCHRONOUS_ACKS);
    }

    private void consumeAll(int mode, String... options) throws JMSException {
        fill(queue, 105);
        try (Session session = session(mode, options)) {
            assertEquals(numbers(0, 105), receive(session.createConsumer(queue), 105));
        }
        expectQueue(queue);
    }

    @Test
    void clientAcknowledgeCoversAllThatWasReceived() throws Exception {
        send(queue, "a", "b", "c");
        try (Session session = session(CLIENT_ACKNOWLEDGE)) {
            MessageConsumer consumer = session.createConsumer(queue);
            expect(consumer, "a", "b").acknowledge();
            expect(consumer, "c");
        }
        expectQueue(queue, "c");
    }

    @Test
    void unacknowledgedBatchMayExceedThePrefetch() throws Exception {
        fill(queue, 100);
        try (Session session = session(CLIENT_ACKNOWLEDGE, prefetch(4))) {
            MessageConsumer consumer = session.createConsumer(queue);
            assertEquals(numbers(0, 99), receive(consumer, 99));
            expect(consumer, "99").acknowledge();
        }
        expectQueue(queue);
    }

    @Test
    void individualAcknowledgeCoversOneMessage() throws Exception {
        send(queue, "a", "b", "c");
        try (Session session = session(PROVIDER.individualAcknowledge())) {
            MessageConsumer consumer = session.createConsumer(queue);
            expect(consumer, "a", "b").acknowledge();
            expect(consumer, "c");
        }
        expectQueue(queue, "a", "c");
    }

    @Test
    void recoverRedeliversOnce() throws Exception {
        send(queue, "a", "b");
        Session session = session(CLIENT_ACKNOWLEDGE, REDELIVER_AT_ONCE);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "a", "b");
        session.recover();

        Message again = expect(consumer, "a", "b");
        assertTrue(again.getJMSRedelivered());
        again.acknowledge();
        expectNoMore(consumer, queue);
    }

    @Test
    @PabalOnly
    void closingMarksWhatWasSeenButNotWhatWasPrefetched() throws Exception {
        send(queue, "seen", "prefetched");
        try (Session session = session(CLIENT_ACKNOWLEDGE)) {
            expect(session.createConsumer(queue), "seen");
            awaitPrefetched(queue);
        }

        MessageConsumer next = consumer(queue);
        assertEquals(2, deliveryCount(expect(next, "seen")));
        assertFalse(expect(next, "prefetched").getJMSRedelivered());
    }

    @Test
    void lostConnectionReturnsItsMessagesAsRedelivered() throws Exception {
        Relay relay = closeLater(new Relay(broker));
        send(queue, "a");
        expect(connectTo(relay.url()).createSession(false, CLIENT_ACKNOWLEDGE).createConsumer(queue), "a");
        relay.cut();
        assertTrue(expect(consumer(queue), "a").getJMSRedelivered());
    }

    @Test
    @OpenWireOnly
    void poisonMessageMovesToTheDeadLetterQueue() throws Exception {
        Message poison = text("poison", "kept", 1);
        send(queue, poison, text("good"));
        Session session = session(SESSION_TRANSACTED, REDELIVER_AT_ONCE, "jms.redeliveryPolicy.maximumRedeliveries=2");
        MessageConsumer consumer = session.createConsumer(queue);
        for (int attempt = 1; attempt <= 3; attempt++) {
            assertEquals(attempt, deliveryCount(expect(consumer, "poison")));
            session.rollback();
        }
        expect(consumer, "good");

        Message dead = deadLetter(poison);
        assertEquals("poison", body(dead));
        assertEquals(1, dead.getObjectProperty("kept"));
        assertEquals(queue, ((ActiveMQMessage) dead).getOriginalDestination());
        String cause = dead.getStringProperty("dlqDeliveryFailureCause");
        assertTrue(cause.contains("RedeliveryPolicy"), cause);
    }

    /** On {@code failover:} the client discards a message whose id it has seen in that queue. */
    @Test
    @PabalOnly
    @OpenWireOnly
    void twoDeadLettersOfOneMessageBothReachAFailoverClient() throws Exception {
        Message poison = text("poison");
        send(PROVIDER.queue(name + ".a," + name + ".b"), poison);
        Session session = session(SESSION_TRANSACTED, REDELIVER_AT_ONCE, "jms.redeliveryPolicy.maximumRedeliveries=0");
        for (String suffix : new String[] {".a", ".b"}) {
            expect(session.createConsumer(PROVIDER.queue(name + suffix)), "poison");
            session.rollback();
        }
        MessageConsumer dead = session(connectTo("failover:(" + broker.url() + ")"))
                .createConsumer(PROVIDER.queue(PROVIDER.deadLetterQueue()), "JMSMessageID = '" + poison.getJMSMessageID() + "'");
        for (int copy = 0; copy < 2; copy++) {
            assertEquals(poison.getJMSMessageID(), expect(dead, "poison").getJMSMessageID());
        }
    }

    @Test
    void messageThatExpiresInThePrefetchBufferFreesItsPlace() throws Exception {
        MessageConsumer consumer = consumer(queue, prefetch(1));
        Message stale = text("stale");
        producer(queue).send(stale, PERSISTENT, 4, 1000);
        send(queue, "fresh");
        Await.until("the first message has expired", () -> System.currentTimeMillis() > stale.getJMSExpiration());

        expect(consumer, "fresh");
        assertEquals("stale", body(expired(stale)));
    }
}
