package pabal.support;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Makes messages and asserts on those that arrive. */
public final class Messages {
    /** Korean, Japanese, characters beyond the BMP and a NUL: Java encodes the last two unlike UTF-8. */
    public static final String WORLD = "파발 주문 · 注文を受け付けました · 🐎📨 · a\0b";

    /** For properties and map values, where ActiveMQ's client cannot read back the emoji and NULs that it writes. */
    public static final String WORLD_BMP = "파발 주문 · 注文を受け付けました";

    private static Session maker;

    private Messages() {}

    /** Only a session can make a provider's own messages. */
    private static synchronized TextMessage emptyText() throws JMSException {
        if (maker == null) {
            maker = JmsTest.session(Provider.CURRENT.factory(Broker.shared().url(), List.of()).createConnection());
        }
        return maker.createTextMessage();
    }

    /** A text message with properties, given as names and values in turn. */
    public static TextMessage text(String body, Object... properties) throws JMSException {
        TextMessage message = emptyText();
        message.setText(body);
        for (int i = 0; i < properties.length; i += 2) {
            if (properties[i + 1] instanceof String text) { // HornetQ's client knows JMSXGroupID only in this setter
                message.setStringProperty((String) properties[i], text);
            } else {
                message.setObjectProperty((String) properties[i], properties[i + 1]);
            }
        }
        return message;
    }

    /** The decimal numbers from {@code from} up to but not including {@code to}. */
    public static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(Integer::toString).toList();
    }

    public static List<String> inNumericOrder(List<String> numbers) {
        return numbers.stream().map(Integer::valueOf).sorted().map(String::valueOf).toList();
    }

    public static String body(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }

    public static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(Await.PATIENCE_MILLIS);
        assertNotNull(message, "no message arrived");
        return message;
    }

    public static List<String> receive(MessageConsumer consumer, int count) throws JMSException {
        List<String> bodies = new ArrayList<>();
        while (bodies.size() < count) {
            Message message = consumer.receive(Await.PATIENCE_MILLIS);
            assertNotNull(message, () -> "only " + bodies.size() + " of " + count + " messages arrived");
            bodies.add(body(message));
        }
        return bodies;
    }

    /** Asserts the next bodies, in order, and returns the last message. */
    public static Message expect(MessageConsumer consumer, String... bodies) throws JMSException {
        Message message = null;
        for (String expected : bodies) {
            message = consumer.receive(Await.PATIENCE_MILLIS);
            assertNotNull(message, () -> expected + " did not arrive");
            assertEquals(expected, body(message));
        }
        return message;
    }

    public static int deliveryCount(Message message) throws JMSException {
        return message.getIntProperty("JMSXDeliveryCount");
    }
}
