package pabal;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static pabal.support.Messages.WORLD;
import static pabal.support.Messages.WORLD_BMP;
import static pabal.support.Messages.body;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.numbers;
import static pabal.support.Messages.receive;
import static pabal.support.Messages.text;

import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import org.apache.activemq.ActiveMQConnection;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import pabal.support.JmsTest;
import pabal.support.OpenWireOnly;
import pabal.support.PabalOnly;

/** Negotiation, keep-alive, and the ways in which a client sends and fetches. */
@OpenWireOnly
class WireTest extends JmsTest {
    @ParameterizedTest
    @ValueSource(ints = {9, 10, 11, 12})
    void everyVersionExchangesMessagesWithTheNewest(int version) throws Exception {
        ActiveMQConnection connection = activeMq("wireFormat.version=" + version);
        assertEquals(version, connection.getProtocolVersion());
        Session session = connection.createSession(true, SESSION_TRANSACTED);

        send(queue, text("to old", "world", WORLD_BMP));
        assertEquals(WORLD_BMP, expect(session.createConsumer(queue), "to old").getStringProperty("world"));
        session.createProducer(queue("back")).send(text(WORLD));
        session.commit();

        expectQueue(queue("back"), WORLD);
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false",
        "wireFormat.sizePrefixDisabled=true",
        "wireFormat.stackTraceEnabled=false",
        "wireFormat.maxInactivityDuration=0",
        UNAWARE,
        "jms.alwaysSyncSend=true&jms.sendAcksAsync=false",
        "jms.useAsyncSend=true&jms.dispatchAsync=false",
        "jms.userName=guest&jms.password=guest",
    })
    void clientOptionsLeaveTheResultUnchanged(String options) throws Exception {
        Session session = session(options);
        session.createProducer(queue).send(text(WORLD));
        expect(session.createConsumer(queue), WORLD);
    }

    @Test
    @PabalOnly
    void wrongPasswordIsASecurityException() {
        assertThrows(JMSSecurityException.class, () -> connect("jms.userName=guest", "jms.password=wrong"));
    }

    @Test
    void idleConnectionIsKeptAlive() throws Exception {
        MessageConsumer consumer = consumer(queue,
            "wireFormat.maxInactivityDuration=1500", "wireFormat.maxInactivityDurationInitalDelay=100");
        assertNull(consumer.receive(4000), "receive throws if the client finds the broker silent");
        expectNoMore(consumer, queue);
    }

    @ParameterizedTest
    @ValueSource(ints = {PERSISTENT, NON_PERSISTENT})
    void producerWindowReopens(int deliveryMode) throws Exception {
        Session session = session("jms.useAsyncSend=true", "jms.producerWindowSize=8192");
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryMode(deliveryMode);
        for (String n : numbers(0, 1000)) {
            producer.send(text(n, "padding", "x".repeat(500)));
        }
        assertEquals(numbers(0, 1000), receive(consumer(queue), 1000));
    }

    @Test
    void producerWindowReopensForMessagesThatGoNowhere() throws Exception {
        Session session = session("jms.useAsyncSend=true", "jms.producerWindowSize=4096");
        MessageProducer producer = session.createProducer(null);
        for (String n : numbers(0, 200)) {
            producer.send(topic, text(n));
        }
        producer.send(queue, text("still sending"));
        expect(consumer(queue), "still sending");
    }

    @Test
    @PabalOnly
    void persistentAndTransientMessagesKeepTheirOrder() throws Exception {
        MessageConsumer consumer = consumer(queue);
        MessageProducer producer = session("jms.useAsyncSend=true").createProducer(queue);
        for (int n = 0; n < 500; n++) {
            producer.send(text(Integer.toString(n)), n % 3 == 0 ? PERSISTENT : NON_PERSISTENT, 4, 0);
        }
        assertEquals(numbers(0, 500), receive(consumer, 500));
    }

    @Test
    void pullOnAnEmptyQueueIsAnswered() throws Exception {
        MessageConsumer consumer = consumer(queue, PULL);
        assertNull(consumer.receiveNoWait());
        assertNull(consumer.receive(50));
        send(queue, "a");
        expect(consumer, "a");
    }

    @Test
    void pullTakesOneMessageAndLeavesTheRest() throws Exception {
        MessageConsumer first = consumer(queue, PULL);
        MessageConsumer second = consumer(queue, PULL);
        send(queue, "a", "b", "c", "d");
        expect(first, "a");
        expect(second, "b");
        assertEquals("c", body(second.receiveNoWait()));
        assertEquals("d", body(first.receive()));
    }

    @Test
    void pullThatTimedOutTakesNothingLater() throws Exception {
        assertNull(consumer(queue, PULL).receive(50));
        send(queue, "a");
        expect(consumer(queue), "a");
    }

    @Test
    void pullWorksInATransaction() throws Exception {
        fill(queue, 5);
        try (Session session = session(SESSION_TRANSACTED, PULL)) {
            assertEquals(numbers(0, 5), receive(session.createConsumer(queue), 5));
            session.commit();
        }
        expectQueue(queue);
    }

    @Test
    void prefetchBoundsWhatAConsumerHolds() throws Exception {
        MessageConsumer idle = consumer(queue, prefetch(3));
        fill(queue, 10);
        assertEquals(numbers(3, 10), receive(consumer(queue), 7));
        assertEquals(numbers(0, 3), receive(idle, 3));
    }
}
