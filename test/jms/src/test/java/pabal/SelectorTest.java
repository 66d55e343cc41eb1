package pabal;

import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static pabal.support.Messages.body;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.numbers;
import static pabal.support.Messages.receive;
import static pabal.support.Messages.text;

import jakarta.jms.InvalidSelectorException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.ConsumerInfo;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import pabal.support.ActiveMq;
import pabal.support.JmsTest;
import pabal.support.OpenWireOnly;
import pabal.support.PabalOnly;

/** Selectors as the broker evaluates them on messages that a Java client encoded. */
class SelectorTest extends JmsTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
        city = '서울'                                    | true
        city LIKE '서_%'                                | true
        city IN ('東京', '大阪')                          | false
        code LIKE '50!%%' ESCAPE '!'                    | true
        code = '50% o''clock'                           | true
        small + medium * 2 = 43                         | true
        large > 2147483647                              | true
        ratio BETWEEN 0.25 AND 1                        | true
        medium = 20.0                                   | true
        medium = '20'                                   | false
        urgent AND NOT (small < 0)                      | true
        missing IS NULL                                 | true
        NOT (missing = 1)                               | false
        missing = 1 OR urgent                           | true
        JMSPriority = 6 AND JMSType = 'order'           | true
        JMSDeliveryMode = 'PERSISTENT'                  | true
        JMSCorrelationID = 'c1' AND JMSTimestamp > 0    | true
        JMSMessageID LIKE 'ID:%' AND JMSXGroupID = 'g'  | true
        """)
    void evaluates(String selector, boolean matches) throws Exception {
        Message message = text("a", "city", "서울", "code", "50% o'clock", "small", (byte) 3, "medium", (short) 20,
            "large", 1L << 40, "ratio", 0.5f, "urgent", true, "JMSXGroupID", "g");
        message.setJMSType("order");
        message.setJMSCorrelationID("c1");
        producer(queue).send(message, PERSISTENT, 6, 0);
        assertEquals(matches ? List.of("a") : List.of(), browse(queue, selector));
    }

    @Test
    @PabalOnly
    void emojiIsOneCharacter() throws Exception {
        send(queue, text("a", "courier", "🐎"));
        assertEquals(List.of("a"), browse(queue, "courier = '🐎' AND courier LIKE '_'"));
    }

    @Test
    void consumersWithDifferentSelectorsShareAQueue() throws Exception {
        MessageConsumer low = selecting(queue, "n < 10");
        MessageConsumer high = selecting(queue, "n >= 12");
        fill(queue, 20);
        assertEquals(numbers(0, 10), receive(low, 10));
        assertEquals(numbers(12, 20), receive(high, 8));
        expect(consumer(queue), "10", "11");
    }

    @Test
    @PabalOnly
    void matchIsFoundBehindADeepBacklog() throws Exception {
        fill(queue, 30_000);
        MessageConsumer picky = selecting(queue, "n >= 29998");
        expect(picky, "29998", "29999");
        expectNoMore(picky, queue, "n", 30_000);
        assertEquals(numbers(0, 29_998), receive(consumer(queue), 29_998));
    }

    @Test
    @PabalOnly
    void pullFindsAMatchBehindADeepBacklog() throws Exception {
        fill(queue, 10_000);
        MessageConsumer picky = session(PULL).createConsumer(queue, "n = 9999");
        assertEquals("9999", body(picky.receiveNoWait()));
        assertNull(picky.receiveNoWait());
    }

    @Test
    void subscriberSeesOnlyMatches() throws Exception {
        MessageConsumer subscriber = selecting(topic, "n IN ('x') OR n = 3");
        fill(topic, 5);
        expect(subscriber, "3");
        expectNoMore(subscriber, topic, "n", 3);
    }

    /** The client parses a selector before sending it, so only a command made by hand reaches the broker's check. */
    @Test
    @PabalOnly
    @OpenWireOnly
    void invalidSelectorIsRefusedWithItsPosition() throws Exception {
        ActiveMQConnection connection = activeMq();
        var consumer = (ActiveMQMessageConsumer) session(connection).createConsumer(queue);
        var id = consumer.getConsumerId();
        ConsumerInfo info = new ConsumerInfo(new ConsumerId(id.getParentId(), id.getValue() + 1));
        info.setDestination(ActiveMq.CLIENT.queue(name));
        info.setSelector("price > > 3");

        var refusal = assertThrows(InvalidSelectorException.class, () -> connection.syncSendPacket(info));
        assertTrue(refusal.getMessage().matches("(?s).*\\b9\\b.*"), refusal.getMessage());
        expectNoMore(consumer, queue);
    }
}
