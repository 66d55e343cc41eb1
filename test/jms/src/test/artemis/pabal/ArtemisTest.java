package pabal;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static pabal.support.Messages.WORLD;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.receive;
import static pabal.support.Messages.text;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.naming.Context;
import javax.naming.InitialContext;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.ActiveMQNonExistentQueueException;
import org.apache.activemq.artemis.api.core.ActiveMQQueueExistsException;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.client.ClientConsumer;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.jms.client.ActiveMQSession;
import org.junit.jupiter.api.Test;
import pabal.support.Await;
import pabal.support.JmsTest;
import pabal.support.PabalOnly;
import pabal.support.Relay;

/** What only Artemis's client has: the Core API, attributes in a destination's name, and a JNDI provider. */
class ArtemisTest extends JmsTest {
    private ClientSession coreSession() throws JMSException {
        return ((ActiveMQSession) session()).getCoreSession();
    }

    private static ClientMessage message(ClientSession session, String body) {
        ClientMessage message = session.createMessage(true);
        message.getBodyBuffer().writeString(body);
        return message;
    }

    @Test
    void coreApiCreatesQueriesAndDeletesAQueue() throws Exception {
        ClientSession session = coreSession();
        SimpleString own = new SimpleString(name);
        assertFalse(session.queueQuery(own).isExists());
        assertThrows(ActiveMQNonExistentQueueException.class, () -> session.createConsumer(name));
        session.createQueue(new QueueConfiguration(name));
        assertThrows(ActiveMQQueueExistsException.class, () -> session.createQueue(new QueueConfiguration(name)));
        session.createProducer(name).send(message(session, WORLD));
        assertEquals(1, session.queueQuery(own).getMessageCount());

        try (ClientConsumer consumer = session.createConsumer(name, "AMQSize > 0 AND AMQDurable = 'DURABLE'")) {
            assertEquals(WORLD, consumer.receive(Await.PATIENCE_MILLIS).getBodyBuffer().readString());
            assertThrows(ActiveMQException.class, () -> session.deleteQueue(name));
        }
        session.deleteQueue(name);
        assertThrows(ActiveMQNonExistentQueueException.class, () -> session.deleteQueue(name));
    }

    @Test
    void multicastQueuesEachGetACopy() throws Exception {
        ClientSession session = coreSession();
        for (String each : List.of(name + "-a", name + "-b")) {
            session.createQueue(new QueueConfiguration(each).setAddress(name).setRoutingType(RoutingType.MULTICAST));
        }
        assertEquals(2, session.addressQuery(new SimpleString(name)).getQueueNames().size());
        session.createProducer(name).send(message(session, "a"));
        assertEquals("a", session.createConsumer(name + "-a").receive(Await.PATIENCE_MILLIS).getBodyBuffer().readString());
        assertNotNull(receive(consumer(PROVIDER.queue(name + "::" + name + "-b"))));
    }

    @Test
    void attributesInTheName() throws Exception {
        Queue latest = PROVIDER.queue(name + "?last-value-key=ticker&max-consumers=1");
        send(latest, text("old", "ticker", "a"), text("new", "ticker", "a"));
        expect(consumer(queue), "new");
        assertThrows(JMSException.class, () -> consumer(queue));
    }

    @Test
    @PabalOnly
    void attributeThatPabalLacksIsRefusedByName() {
        var refusal = assertThrows(JMSException.class, () -> send(PROVIDER.queue(name + "?non-destructive=true"), "a"));
        assertTrue(refusal.getMessage().contains("non-destructive"), refusal.getMessage());
    }

    @Test
    void consumerOfAHigherPriorityIsServedFirst() throws Exception {
        consumer(queue);
        MessageConsumer first = consumer(PROVIDER.queue(name + "?consumer-priority=5"));
        first.receiveNoWait();
        send(queue, "a", "b", "c");
        expect(first, "a", "b", "c");
    }

    /** WildFly's connection factories use these. */
    @Test
    @PabalOnly
    void prefixesNameTheSameDestinations() throws Exception {
        Session session = session("enable1xPrefixes=true", clientId(name));
        session.createDurableSubscriber(session.createTopic(name), "audit").close();
        send(topic, "published");
        expect(session.createDurableSubscriber(session.createTopic(name), "audit"), "published");

        Message request = text("question");
        request.setJMSReplyTo(queue("replies"));
        send(queue, request);
        Message received = expect(session.createConsumer(session.createQueue(name)), "question");
        assertEquals(session.createQueue(name), received.getJMSDestination());
        session.createProducer(received.getJMSReplyTo()).send(text("answer"));
        expectQueue(queue("replies"), "answer");
    }

    @Test
    void jndiProperties() throws Exception {
        Properties properties = new Properties();
        properties.putAll(Map.of(
            Context.INITIAL_CONTEXT_FACTORY, "org.apache.activemq.artemis.jndi.ActiveMQInitialContextFactory",
            "connectionFactory.jms/Factory", broker.url() + "?type=XA_CF&reconnectAttempts=-1&confirmationWindowSize=1048576",
            "queue.jms/queue/orders", name, "topic.jms/topic/prices", name));
        Context context = new InitialContext(properties);
        Connection connection = closeLater(((ConnectionFactory) context.lookup("jms/Factory")).createConnection());
        connection.start();
        expectNoMore(session(connection).createConsumer((Queue) context.lookup("jms/queue/orders")), queue);
        expectNoMore(session(connection).createConsumer((Topic) context.lookup("jms/topic/prices")), topic);
    }

    @Test
    @PabalOnly
    void clientMovesToTheNextAddress() throws Exception {
        List<Relay> relays = List.of(closeLater(new Relay(broker)), closeLater(new Relay(broker)));
        Connection connection = closeLater(new org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory(
            "(" + relays.get(0).url() + "," + relays.get(1).url() + ")?reconnectAttempts=1&failoverAttempts=-1&retryInterval=50"
                + "&useTopologyForLoadBalancing=false").createConnection());
        BlockingQueue<JMSException> reconnections = new LinkedBlockingQueue<>();
        connection.setExceptionListener(reconnections::add);
        connection.start();
        MessageConsumer consumer = session(connection).createConsumer(queue);
        relays.get(relays.get(0).firstReply().isEmpty() ? 1 : 0).close();
        Await.next(reconnections);
        expectNoMore(consumer, queue);
    }
}
