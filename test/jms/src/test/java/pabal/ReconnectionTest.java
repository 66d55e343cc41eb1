package pabal;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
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
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import pabal.support.Await;
import pabal.support.Broker;
import pabal.support.CoreOnly;
import pabal.support.CoreProvider;
import pabal.support.JmsTest;
import pabal.support.PabalOnly;
import pabal.support.Relay;

/** Clients of HornetQ and Artemis that reconnect, and make their sessions and consumers again. */
@CoreOnly
@PabalOnly
class ReconnectionTest extends JmsTest {
    private final BlockingQueue<JMSException> reconnections = new LinkedBlockingQueue<>();

    private Connection reconnecting(String url, String... options) throws JMSException {
        Connection connection = connectTo(url, "reconnectAttempts=-1&retryInterval=50&" + String.join("&", options));
        connection.setExceptionListener(reconnections::add);
        return connection;
    }

    @Test
    void consumersAndTemporaryQueuesComeBackAfterACrash() throws Exception {
        useOwnBroker("");
        Session session = session(reconnecting(closeLater(new Relay(broker)).url()));
        MessageConsumer consumer = session.createConsumer(queue);
        MessageConsumer subscriber = session.createConsumer(topic, "JMSPriority = 4");
        TemporaryQueue temporary = session.createTemporaryQueue();
        MessageConsumer replies = session.createConsumer(temporary);
        crash();
        Await.next(reconnections);

        session.createProducer(temporary).send(text("reply"));
        expect(replies, "reply");
        expectNoMore(subscriber, topic);
        fill(queue, 1500);
        assertEquals(numbers(0, 1500), receive(consumer, 1500));
    }

    @Test
    void consumerComesBackAfterAnOrderlyRestart() throws Exception {
        useOwnBroker("");
        Session session = session(reconnecting(broker.url(), "callTimeout=600000"));
        MessageConsumer consumer = session.createConsumer(queue);
        broker.stop();
        broker.start();
        Await.next(reconnections);
        expectNoMore(consumer, queue);
    }

    @Test
    void clientOfAFollowerGoesOnWhenTheLeaderDies() throws Exception {
        List<Broker> nodes = Broker.cluster();
        nodes.forEach(this::closeLater);
        broker = nodes.get(1);
        Session session = reconnecting(broker.url()).createSession(false, CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        MessageProducer producer = session.createProducer(queue);
        producer.send(text("before"));
        nodes.get(0).kill();
        Await.next(reconnections);

        producer.send(text("after"));
        expect(consumer, "before", "after");
    }

    @Test
    void reconnectionTakesOverFromASocketThatLooksAlive() throws Exception {
        Relay relay = closeLater(new Relay(broker));
        Session session = reconnecting(relay.url(), clientId(name)).createSession(false, CLIENT_ACKNOWLEDGE);
        MessageConsumer subscriber = session.createDurableSubscriber(topic, "audit");
        MessageConsumer replies = session.createConsumer(session.createTemporaryQueue());
        send(topic, "a");
        expect(subscriber, "a");
        relay.cutClients();
        Await.next(reconnections);

        assertTrue(expect(subscriber, "a").getJMSRedelivered());
        assertNull(replies.receiveNoWait());
    }

    @Test
    void openTransactionIsRolledBack() throws Exception {
        Relay relay = closeLater(new Relay(broker));
        Session session = reconnecting(relay.url()).createSession(true, SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue);
        producer.send(text("before"));
        relay.cut();
        Await.next(reconnections);
        producer.send(text("after"));
        assertThrows(TransactionRolledBackException.class, session::commit);

        producer.send(text("again"));
        session.commit();
        expectQueue(queue, "again");
    }

    @Test
    void sendWithADuplicateIdMayBeRepeatedAfterACrash() throws Exception {
        useOwnBroker("");
        Relay relay = closeLater(new Relay(broker));
        MessageProducer producer = session(reconnecting(relay.url(), "confirmationWindowSize=1024")).createProducer(queue);
        String id = ((CoreProvider) PROVIDER).property("DUPL_ID");
        producer.send(text("first"));
        relay.loseReplies();
        Future<?> sending = inBackground(() -> assertThrows(JMSException.class, () -> producer.send(text("once", id, "1"))));
        Await.until("the broker has the message", () -> browse(queue).size() == 2);
        crash();
        sending.get();
        Await.next(reconnections);

        producer.send(text("once", id, "1"));
        expectQueue(queue, "first", "once");
    }
}
