package pabal;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.numbers;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.activemq.command.ActiveMQMessage;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import pabal.support.Await;
import pabal.support.JmsTest;
import pabal.support.OpenWireOnly;
import pabal.support.PabalOnly;

/** Virtual topics and composite destinations. */
class VirtualDestinationTest extends JmsTest {
    private final Topic virtual = PROVIDER.topic("VirtualTopic." + name);

    private Queue group(String prefix) {
        return PROVIDER.queue(prefix + ".VirtualTopic." + name);
    }

    @Test
    void eachGroupGetsOneCopyAndItsMembersShareIt() throws Exception {
        MessageConsumer billing1 = consumer(group("Consumer.billing"), PULL);
        MessageConsumer billing2 = consumer(group("Consumer.billing"), PULL);
        MessageConsumer shipping = consumer(group("Consumer.shipping"));
        MessageConsumer subscriber = consumer(virtual);
        send(virtual, "a", "b");

        expect(billing1, "a");
        expect(billing2, "b");
        expectNoMore(billing1, group("Consumer.billing"));
        assertEquals(virtual, expect(subscriber, "a", "b").getJMSDestination());

        Message copy = expect(shipping, "a", "b");
        assertEquals(QPID ? virtual : group("Consumer.shipping"), copy.getJMSDestination()); // AMQP's "to" never changes
        if (copy instanceof ActiveMQMessage original) {
            assertEquals(virtual, original.getOriginalDestination());
        }
    }

    @Test
    void groupCollectsWhileItsMembersAreAway() throws Exception {
        send(virtual, "before the group existed");
        consumer(group("Consumer.billing")).close();
        send(virtual, "a");
        expectQueue(group("Consumer.billing"), "a");
    }

    @Test
    @OpenWireOnly
    void clientSendsToAListOfQueuesAndTopics() throws Exception {
        MessageConsumer subscriber = consumer(topic);
        send(PROVIDER.queue(name + ".a," + name + ".b,topic://" + name), "x");
        assertEquals(queue("a"), expect(consumer(queue("a")), "x").getJMSDestination());
        expectQueue(queue("b"), "x");
        expect(subscriber, "x");
    }

    @Test
    @PabalOnly
    void amazonPrefixWorksByDefault() throws Exception {
        MessageConsumer member = consumer(group("VirtualTopicConsumers.billing"));
        send(virtual, "a");
        expect(member, "a");
    }

    @Test
    @PabalOnly
    void nameWithoutTheGroupIsWarnedAbout() throws Exception {
        consumer(group("VirtualTopicConsumers"));
        Pattern rightName = Pattern.compile("WARN.*VirtualTopicConsumers\\.[^. ]+\\.VirtualTopic\\." + name);
        Await.until("the log gives the right name", () -> rightName.matcher(broker.log()).find());
    }

    @Test
    @PabalOnly
    void groupsAreFedAfterACrash() throws Exception {
        useOwnBroker("");
        consumer(group("Consumer.billing")).close();
        consumer(group("Consumer.shipping")).close();
        send(virtual, "a");
        crash();
        send(virtual, "b");
        expectQueue(group("Consumer.billing"), "a", "b");
        expectQueue(group("Consumer.shipping"), "a", "b");
    }

    @Test
    @PabalOnly
    void configuredRuleReplacesTheDefaults() throws Exception {
        useOwnBroker("""
            [[virtual_topic]]
            topics = "NAME.>"
            prefix = "Group.*."
            """);
        MessageConsumer member = consumer(PROVIDER.queue("Group.billing." + name + ".paid"));
        MessageConsumer byDefault = consumer(group("Consumer.billing"));
        send(topic("paid"), "a");
        send(virtual, "b");
        expect(member, "a");
        expectNoMore(byDefault, group("Consumer.billing"));
    }

    @Test
    @PabalOnly
    void selectorAwareGroupGetsOnlyWhatAMemberWants() throws Exception {
        useOwnBroker("""
            [[virtual_topic]]
            selector_aware = true
            """);
        try (MessageConsumer member = selecting(group("Consumer.billing"), "n = 1")) {
            fill(virtual, 3);
            expect(member, "1");
        }
        expectQueue(group("Consumer.billing"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @PabalOnly
    void configuredCompositeFilters(boolean forwardOnly) throws Exception {
        useOwnBroker("""
            [[composite]]
            queue = "NAME"
            forward_only = %s
            to = [{ queue = "NAME.large", selector = "n >= 2" }, { topic = "NAME.seen" }]
            """.formatted(forwardOnly));
        MessageConsumer subscriber = consumer(topic("seen"));
        fill(queue, 3);

        expect(subscriber, "0", "1", "2");
        expectQueue(queue("large"), "2");
        assertEquals(forwardOnly ? List.of() : numbers(0, 3), browse(queue));
    }
}
