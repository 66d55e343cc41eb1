package pabal;

import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static pabal.support.Messages.WORLD;
import static pabal.support.Messages.body;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.numbers;
import static pabal.support.Messages.text;

import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import pabal.support.Await;
import pabal.support.CoreProvider;
import pabal.support.Jms2;
import pabal.support.JmsTest;
import pabal.support.PabalOnly;

/** What JMS 2.0 added: shared subscriptions, delivery delay and asynchronous sends. */
@Jms2
class Jms2Test extends JmsTest {
    @Test
    void sharedSubscriptionDividesItsMessagesAndEndsWithItsLastConsumer() throws Exception {
        try (MessageConsumer first = session(PULL).createSharedConsumer(topic, name + ".s");
             MessageConsumer second = session(PULL).createSharedConsumer(topic, name + ".s")) {
            MessageConsumer other = session().createSharedConsumer(topic, name + ".other");
            send(topic, "a", "b", "c");
            expect(first, "a");
            expect(second, "b");
            expect(other, "a", "b", "c");
        }
        expectNoMore(session().createSharedConsumer(topic, name + ".s"), topic);
    }

    @Test
    @PabalOnly
    void sharedDurableSubscriptionSurvivesACrash() throws Exception {
        useOwnBroker("");
        session().createSharedDurableConsumer(topic, "audit", "n <> 1 AND JMSPriority = 4").close();
        fill(topic, 4);
        crash();

        Session session = session(PULL);
        try (MessageConsumer first = session.createSharedDurableConsumer(topic, "audit", "n <> 1 AND JMSPriority = 4");
             MessageConsumer second = session(PULL).createSharedDurableConsumer(topic, "audit", "n <> 1 AND JMSPriority = 4")) {
            expect(first, "0");
            expect(second, "2");
            assertThrows(JMSException.class, () -> session.unsubscribe("audit"));
        }
        session.unsubscribe("audit");
        expectNoMore(session.createSharedDurableConsumer(topic, "audit", "n <> 1 AND JMSPriority = 4"), topic, "n", 0);
    }

    @Test
    void sharedSubscriptionInUseKeepsItsSelector() throws Exception {
        MessageConsumer first = session().createSharedConsumer(topic, name + ".s", "n = 1");
        assertThrows(JMSException.class, () -> session().createSharedConsumer(topic, name + ".s", "n = 2"));
        expectNoMore(first, topic, "n", 1);
    }

    @Test
    void sharedSubscriptionBelongsToItsClientId() throws Exception {
        MessageConsumer named = session(clientId(name)).createSharedDurableConsumer(topic, name + ".s");
        MessageConsumer global = session().createSharedDurableConsumer(topic, name + ".s");
        send(topic, "a", "b");
        expect(named, "a", "b");
        expect(global, "a", "b");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void deliveryDelayLetsOthersPass(boolean onTopic) throws Exception {
        Destination destination = onTopic ? topic : queue;
        MessageConsumer consumer = consumer(destination);
        MessageProducer producer = producer(destination);
        Message delayed = text("later");
        producer.setDeliveryDelay(1500);
        producer.send(delayed, PERSISTENT, 4, 600_000);
        send(destination, "now");

        Message received = expect(consumer, "now", "later");
        assertTrue(System.currentTimeMillis() >= delayed.getJMSDeliveryTime());
        assertEquals(delayed.getJMSDeliveryTime(), received.getJMSDeliveryTime());
        assertEquals(delayed.getJMSExpiration(), received.getJMSExpiration());
    }

    @Test
    void completionListenersAreCalledInOrder() throws Exception {
        MessageProducer producer = session(confirmed()).createProducer(queue);
        Completions completions = new Completions();
        for (String n : numbers(0, 300)) {
            producer.send(text(n), completions);
        }
        for (String n : numbers(0, 300)) {
            assertEquals(n, body((Message) Await.next(completions.results)));
        }
        assertEquals(numbers(0, 300), browse(queue));
    }

    @Test
    @PabalOnly
    void refusedAsynchronousSendDoesNotComplete() throws Exception {
        usePolicy("max_messages = 1");
        Completions completions = new Completions();
        Connection connection = connect(confirmed());
        connection.setExceptionListener(completions.results::add);
        MessageProducer producer = session(connection).createProducer(queue);
        producer.send(text("fits"), completions);
        assertInstanceOf(Message.class, Await.next(completions.results));
        producer.send(text("too many"), completions);
        assertInstanceOf(Exception.class, Await.next(completions.results));
    }

    @Test
    void simplifiedApi() throws Exception {
        try (JMSContext context = PROVIDER.factory(broker.url(), List.of()).createContext()) {
            context.createProducer().setProperty("n", 1).send(queue, WORLD).send(queue, Map.of("n", 2));
            JMSConsumer consumer = context.createConsumer(queue, "n = 1");
            assertEquals(WORLD, consumer.receiveBody(String.class, Await.PATIENCE_MILLIS));
            assertEquals(Map.of("n", 2), consumer.receiveBody(Map.class, Await.PATIENCE_MILLIS));
        }
    }

    /** Without a confirmation window, Core's clients do not wait for the broker before they call a listener. */
    private static String[] confirmed() {
        return PROVIDER instanceof CoreProvider ? new String[] {"confirmationWindowSize=1048576"} : new String[0];
    }

    private static final class Completions implements CompletionListener {
        final BlockingQueue<Object> results = new LinkedBlockingQueue<>();

        @Override
        public void onCompletion(Message message) {
            results.add(message);
        }

        @Override
        public void onException(Message message, Exception failure) {
            results.add(failure);
        }
    }
}
