package pabal;

import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static pabal.support.Messages.deliveryCount;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.numbers;
import static pabal.support.Messages.receive;
import static pabal.support.Messages.text;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import org.junit.jupiter.api.Test;
import pabal.support.JmsTest;
import pabal.support.NotCore;
import pabal.support.PabalOnly;
import pabal.support.Relay;

/** Local transactions. */
class TransactionTest extends JmsTest {
    @Test
    void sendsAppearAtCommit() throws Exception {
        MessageConsumer consumer = consumer(queue);
        MessageConsumer subscriber = consumer(topic);
        Session session = session(SESSION_TRANSACTED, SYNCHRONOUS_SENDS);
        session.createProducer(queue).send(text("queued"));
        session.createProducer(topic).send(text("published"));
        expectNoMore(consumer, queue);
        expectNoMore(subscriber, topic);

        session.commit();
        expect(consumer, "queued");
        expect(subscriber, "published");
    }

    @Test
    void rollbackDiscardsSends() throws Exception {
        Session session = session(SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue);
        producer.send(text("discarded"));
        session.rollback();
        producer.send(text("kept"));
        session.commit();
        expectQueue(queue, "kept");
    }

    @Test
    void rollbackRedeliversOnce() throws Exception {
        send(queue, "a", "b");
        try (Session session = session(SESSION_TRANSACTED, REDELIVER_AT_ONCE)) {
            MessageConsumer consumer = session.createConsumer(queue);
            expect(consumer, "a", "b");
            session.rollback();
            assertEquals(2, deliveryCount(expect(consumer, "a", "b")));
            expectNoMore(consumer, queue);
            session.commit();
        }
        expectQueue(queue);
    }

    @Test
    void deliveryCountCarriesOverToTheNextConsumer() throws Exception {
        send(queue, "a");
        for (int attempt = 1; attempt <= 3; attempt++) {
            try (Session session = session(SESSION_TRANSACTED)) {
                assertEquals(attempt, deliveryCount(expect(session.createConsumer(queue), "a")));
                session.rollback();
            }
        }
    }

    @Test
    void transactionMayExceedThePrefetch() throws Exception {
        fill(queue, 2000);
        try (Session session = session(SESSION_TRANSACTED, prefetch(10))) {
            assertEquals(numbers(0, 2000), receive(session.createConsumer(queue), 2000));
            session.commit();
        }
        expectQueue(queue);
    }

    @Test
    void consumerMayCloseBeforeTheCommit() throws Exception {
        send(queue, "a", "b");
        Session session = session(SESSION_TRANSACTED);
        try (MessageConsumer consumer = session.createConsumer(queue)) {
            expect(consumer, "a");
        }
        session.commit();
        expectQueue(queue, "b");
    }

    @Test
    void lostConnectionRollsBack() throws Exception {
        Relay relay = closeLater(new Relay(broker));
        send(queue, "order");
        move(connectTo(relay.url(), SYNCHRONOUS_SENDS).createSession(true, SESSION_TRANSACTED));
        relay.cut();

        assertTrue(expect(consumer(queue), "order").getJMSRedelivered());
        expectQueue(queue("done"));
    }

    @Test
    @NotCore
    void failedSendFailsTheCommit() throws Exception {
        TemporaryQueue temporary = session().createTemporaryQueue();
        Message request = text("request");
        request.setJMSReplyTo(temporary);
        send(queue("requests"), request);
        Destination deleted = receive(consumer(queue("requests"))).getJMSReplyTo(); // a copy, which cannot know of its end
        temporary.delete();
        Session session = session(SESSION_TRANSACTED, UNAWARE);
        MessageProducer producer = session.createProducer(null);
        producer.send(queue, text("half"));
        producer.send(deleted, text("other half"));

        assertThrows(JMSException.class, session::commit);
        expectQueue(queue);
    }

    @Test
    @PabalOnly
    void crashKeepsACommittedMoveAndUndoesAnOpenOne() throws Exception {
        useOwnBroker("");
        send(queue, "committed", "open");
        Session session = session(SESSION_TRANSACTED, PULL, SYNCHRONOUS_SENDS);
        move(session);
        session.commit();
        move(session);
        crash();

        expectQueue(queue, "open");
        expectQueue(queue("done"), "committed");
    }

    @Test
    @PabalOnly
    void largeTransactionSurvivesACrashWhole() throws Exception {
        useOwnBroker("");
        Session session = session(SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue);
        for (String n : numbers(0, 400)) {
            producer.send(text(n + " ".repeat(100_000)));
        }
        session.commit();
        crash();
        assertEquals(numbers(0, 400), receive(consumer(queue), 400).stream().map(String::strip).toList());
    }

    private void move(Session session) throws JMSException {
        session.createProducer(queue("done")).send(receive(session.createConsumer(queue)));
    }
}
