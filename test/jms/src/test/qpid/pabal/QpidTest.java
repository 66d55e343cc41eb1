package pabal;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static pabal.support.Messages.body;
import static pabal.support.Messages.deliveryCount;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.numbers;
import static pabal.support.Messages.text;

import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import org.junit.jupiter.api.Test;
import pabal.support.JmsTest;
import pabal.support.PabalOnly;

/** What Qpid JMS leaves to the broker, and its own options. */
@PabalOnly
class QpidTest extends JmsTest {
    @Test
    void wrongPasswordIsASecurityException() {
        assertThrows(JMSSecurityException.class, () -> PROVIDER.factory(broker.url(), List.of()).createConnection("guest", "wrong"));
    }

    @Test
    void invalidSelectorIsRefusedAndTheSessionGoesOn() throws Exception {
        Session session = session("jms.validateSelector=false");
        var refusal = assertThrows(JMSException.class, () -> session.createConsumer(queue, "price > > 3"));
        assertTrue(refusal.getMessage().contains("selector"), refusal.getMessage());
        expectNoMore(session.createConsumer(queue), queue);
    }

    @Test
    void idleConnectionOutlivesItsTimeout() throws Exception {
        MessageConsumer consumer = consumer(queue, "amqp.idleTimeout=2000");
        assertNull(consumer.receive(3000));
        expectNoMore(consumer, queue);
    }

    @Test
    void tenthFailureDeadLettersAMessage() throws Exception {
        expectDeadAfter(10);
    }

    @Test
    void clientsOwnLimitRejectsAMessage() throws Exception {
        expectDeadAfter(3, "jms.redeliveryPolicy.maxRedeliveries=2", "jms.redeliveryPolicy.outcome=REJECTED");
    }

    private void expectDeadAfter(int attempts, String... options) throws JMSException {
        Message poison = text("poison");
        send(queue, poison);
        Session session = session(SESSION_TRANSACTED, options);
        MessageConsumer consumer = session.createConsumer(queue);
        for (int attempt = 1; attempt <= attempts; attempt++) {
            assertEquals(attempt, deliveryCount(expect(consumer, "poison")));
            session.rollback();
        }
        expectNoMore(consumer, queue);
        assertEquals("poison", body(deadLetter(poison)));
    }

    @Test
    void receiveNoWaitAsksTheBroker() throws Exception {
        MessageConsumer consumer = consumer(queue);
        assertNull(consumer.receiveNoWait());
        for (String n : numbers(0, 20)) {
            send(queue, n);
            assertEquals(n, body(consumer.receiveNoWait()));
        }
    }

    @Test
    void presettledMessageIsGoneWhenItIsSent() throws Exception {
        try (Session session = session(CLIENT_ACKNOWLEDGE, "jms.presettlePolicy.presettleAll=true")) {
            session.createProducer(queue).send(text("a"));
            expect(session.createConsumer(queue), "a");
        }
        expectQueue(queue);
    }

    @Test
    void failoverClientGoesOnAfterACrash() throws Exception {
        useOwnBroker("");
        Session session = session(connectTo("failover:(" + broker.url() + ")", clientId(name), "failover.maxReconnectDelay=50"));
        MessageConsumer subscriber = session.createDurableSubscriber(topic, "audit");
        MessageProducer producer = session.createProducer(topic);
        crash();
        producer.send(text("after"));
        expect(subscriber, "after");
    }

    @Test
    void failoverRollsBackAnOpenTransaction() throws Exception {
        useOwnBroker("");
        Session session = connectTo("failover:(" + broker.url() + ")", "failover.maxReconnectDelay=50").createSession(SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue);
        producer.send(text("before"));
        crash();
        session.createConsumer(queue("other")); // waits for the reconnection
        assertThrows(TransactionRolledBackException.class, session::commit);
        producer.send(text("again"));
        session.commit();
        expectQueue(queue, "again");
    }
}
