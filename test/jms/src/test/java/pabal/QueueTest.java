package pabal;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.inNumericOrder;
import static pabal.support.Messages.numbers;
import static pabal.support.Messages.receive;
import static pabal.support.Messages.text;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Set;
import org.apache.activemq.command.ActiveMQDestination;
import org.junit.jupiter.api.Test;
import pabal.support.ActiveMq;
import pabal.support.JmsTest;
import pabal.support.NotCore;
import pabal.support.OpenWireOnly;
import pabal.support.PabalOnly;

/** How a queue shares its messages among consumers and shows them to browsers. */
class QueueTest extends JmsTest {
    @Test
    void competingConsumersShareTheMessages() throws Exception {
        MessageConsumer first = consumer(queue);
        MessageConsumer second = consumer(queue);
        send(queue, numbers(0, 20).toArray(String[]::new));

        List<String> all = receive(first, 10);
        all.addAll(receive(second, 10));
        assertEquals(numbers(0, 20), inNumericOrder(all));
    }

    @Test
    void queueAndTopicOfOneNameAreDistinct() throws Exception {
        MessageConsumer subscriber = consumer(topic);
        send(queue, "queued");
        send(topic, "published");
        expect(subscriber, "published");
        expectQueue(queue, "queued");
    }

    @Test
    void browserEndsOnAnEmptyQueue() throws Exception {
        assertEquals(List.of(), browse(queue));
    }

    @Test
    void browserConsumesNothing() throws Exception {
        fill(queue, 4);
        assertEquals(numbers(0, 4), browse(queue));
        assertEquals(List.of("2", "3"), browse(queue, "n >= 2"));
        assertFalse(expect(consumer(queue), "0", "1", "2", "3").getJMSRedelivered());
    }

    @Test
    void browserWorksWithoutPrefetch() throws Exception {
        fill(queue, 3);
        Enumeration<?> messages = session(PULL).createBrowser(queue).getEnumeration();
        assertEquals(3, Collections.list(messages).size());
    }

    @Test
    @PabalOnly
    void browserReachesAnyDepth() throws Exception {
        fill(queue, 20_000);
        assertEquals(numbers(0, 20_000), browse(queue));
        assertEquals(List.of("19999"), browse(queue, "n = 19999"));
    }

    @Test
    @OpenWireOnly
    void exclusiveConsumerGetsEverythingUntilItCloses() throws Exception {
        Queue exclusive = PROVIDER.queue(name + "?consumer.exclusive=true");
        MessageConsumer active = consumer(exclusive);
        MessageConsumer standby = consumer(exclusive);
        fill(queue, 10);
        assertEquals(numbers(0, 10), receive(active, 10));

        active.close();
        expectNoMore(standby, queue);
    }

    @Test
    void groupSticksToOneConsumer() throws Exception {
        MessageConsumer first = consumer(queue);
        send(queue, grouped("a1"));
        expectFirstOfGroup(true, expect(first, "a1"));
        consumer(queue);

        send(queue, grouped("a2"), grouped("a3"), grouped("a4"));
        expectFirstOfGroup(false, expect(first, "a2", "a3", "a4"));
    }

    @Test
    void groupsSpreadOverConsumers() throws Exception {
        MessageConsumer first = consumer(queue);
        MessageConsumer second = consumer(queue);
        send(queue, grouped("a1"), grouped("b1"), grouped("b2"), grouped("a2"));
        assertEquals(Set.of(List.of("a1", "a2"), List.of("b1", "b2")), Set.of(receive(first, 2), receive(second, 2)));
    }

    @Test
    void groupFailsOverWithItsUnacknowledgedMessages() throws Exception {
        MessageConsumer heir;
        try (Session owner = session(CLIENT_ACKNOWLEDGE)) {
            send(queue, grouped("a1"), grouped("a2"));
            MessageConsumer consumer = owner.createConsumer(queue);
            expect(consumer, "a1").acknowledge();
            heir = consumer(queue);
            send(queue, grouped("a3"));
        }
        expectFirstOfGroup(true, expect(heir, "a2"));
        expectFirstOfGroup(false, expect(heir, "a3"));
    }

    @Test
    @NotCore
    void negativeSequenceClosesAGroup() throws Exception {
        MessageConsumer consumer = consumer(queue);
        send(queue, grouped("a1"), text("a2", "JMSXGroupID", "a", "JMSXGroupSeq", -1));
        expect(consumer, "a1", "a2");
        send(queue, grouped("a3"));
        expectFirstOfGroup(true, expect(consumer, "a3"));
    }

    @Test
    void wildcardConsumerIncludesLaterQueues() throws Exception {
        send(queue("early"), "early");
        MessageConsumer consumer = consumer(queue("*"));
        assertEquals(queue("early"), expect(consumer, "early").getJMSDestination());

        send(queue("too.deep"), "deep");
        send(queue("late"), "late");
        expect(consumer, "late");
        expect(consumer(queue("too." + PROVIDER.rest())), "deep");
    }

    @Test
    @OpenWireOnly
    void listOfQueuesSharesOneCredit() throws Exception {
        Queue both = PROVIDER.queue(name + ".a," + name + ".b");
        MessageConsumer holder = consumer(both, prefetch(2));
        send(queue("a"), "a1");
        send(queue("b"), "b1", "b2");
        send(queue("a"), "a2");

        assertEquals(Set.of("a2", "b2"), Set.copyOf(receive(consumer(both), 2)));
        assertEquals(Set.of("a1", "b1"), Set.copyOf(receive(holder, 2)));
    }

    @Test
    void destroyingAQueueDropsItsMessages() throws Exception {
        send(queue, "a");
        activeMq().destroyDestination(ActiveMQDestination.transform(queue));
        expectQueue(queue);
    }

    @Test
    void queueWithAConsumerCannotBeDestroyed() throws Exception {
        MessageConsumer consumer = consumer(queue);
        assertThrows(JMSException.class, () -> activeMq().destroyDestination(ActiveMQDestination.transform(queue)));
        expectNoMore(consumer, queue);
    }

    /** A message in the group that its first letter names. */
    private static Message grouped(String body) throws JMSException {
        return text(body, "JMSXGroupID", body.substring(0, 1));
    }

    /** Only ActiveMQ's client is told. */
    private static void expectFirstOfGroup(boolean first, Message message) throws JMSException {
        assertEquals(first && PROVIDER instanceof ActiveMq, message.getBooleanProperty("JMSXGroupFirstForConsumer"));
    }
}
