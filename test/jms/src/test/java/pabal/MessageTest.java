package pabal;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static pabal.support.Messages.WORLD;
import static pabal.support.Messages.WORLD_BMP;
import static pabal.support.Messages.body;
import static pabal.support.Messages.deliveryCount;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.receive;
import static pabal.support.Messages.text;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import pabal.support.ActiveMq;
import pabal.support.JmsTest;

/** Every kind of body, header and property arrives as it was sent. */
class MessageTest extends JmsTest {
    private static final Map<String, Object> PROPERTIES = Map.of(
        "aBoolean", true,
        "aByte", Byte.MIN_VALUE,
        "aShort", Short.MIN_VALUE,
        "anInt", Integer.MIN_VALUE,
        "aLong", Long.MIN_VALUE,
        "aFloat", 1.5f,
        "aDouble", Double.MAX_VALUE,
        "aString", WORLD_BMP,
        "longString", WORLD_BMP.repeat(1000),
        "이름", "");

    private Session session;

    private Session compressing(boolean compress) throws JMSException {
        session = session(compression(compress));
        return session;
    }

    private <T extends Message> T roundTrip(Message message, Class<T> kind) throws JMSException {
        session.createProducer(queue).send(message);
        return assertInstanceOf(kind, receive(consumer(queue, TRUSTING)));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void textBody(boolean compress) throws Exception {
        TextMessage sent = compressing(compress).createTextMessage(WORLD.repeat(5000));
        assertEquals(WORLD.repeat(5000), roundTrip(sent, TextMessage.class).getText());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void bytesBody(boolean compress) throws Exception {
        byte[] bytes = new byte[5 << 20];
        new Random(1).nextBytes(bytes);
        BytesMessage sent = compressing(compress).createBytesMessage();
        sent.writeBytes(bytes);

        BytesMessage received = roundTrip(sent, BytesMessage.class);
        byte[] got = new byte[(int) received.getBodyLength()];
        received.readBytes(got);
        assertArrayEquals(bytes, got);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void mapBody(boolean compress) throws Exception {
        Map<String, Object> entries = new HashMap<>(PROPERTIES);
        entries.put("aChar", '한');
        if (PROVIDER instanceof ActiveMq) {
            entries.put("nested", Map.of("list", List.of(1, 2L, true)));
        }
        MapMessage sent = compressing(compress).createMapMessage();
        for (var entry : entries.entrySet()) {
            sent.setObject(entry.getKey(), entry.getValue());
        }
        sent.setBytes("bytes", new byte[] {0, -1});

        MapMessage received = roundTrip(sent, MapMessage.class);
        for (var entry : entries.entrySet()) {
            assertEquals(entry.getValue(), received.getObject(entry.getKey()), entry.getKey());
        }
        assertArrayEquals(new byte[] {0, -1}, received.getBytes("bytes"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void streamBody(boolean compress) throws Exception {
        List<Object> items = List.of(true, (byte) 1, (short) 2, '字', 3, 4L, 5f, 6d, WORLD);
        StreamMessage sent = compressing(compress).createStreamMessage();
        for (Object item : items) {
            sent.writeObject(item);
        }

        StreamMessage received = roundTrip(sent, StreamMessage.class);
        for (Object item : items) {
            assertEquals(item, received.readObject());
        }
        assertThrows(MessageEOFException.class, received::readObject);
    }

    record Order(int number, String note) implements Serializable {}

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void objectBody(boolean compress) throws Exception {
        ObjectMessage sent = compressing(compress).createObjectMessage(new Order(7, WORLD));
        assertEquals(new Order(7, WORLD), roundTrip(sent, ObjectMessage.class).getObject());
    }

    @Test
    void absentAndEmptyBodiesStayDistinct() throws Exception {
        send(queue, session().createMessage(), text(null), text(""));
        MessageConsumer consumer = consumer(queue);
        assertEquals(session().createMessage().getClass(), receive(consumer).getClass());
        assertNull(body(receive(consumer)));
        assertEquals("", body(receive(consumer)));
    }

    @Test
    void propertiesKeepTheirTypes() throws Exception {
        Message sent = text("a", "absent", null);
        for (var property : PROPERTIES.entrySet()) {
            sent.setObjectProperty(property.getKey(), property.getValue());
        }
        send(queue, sent);

        Message received = receive(consumer(queue));
        for (var property : PROPERTIES.entrySet()) {
            assertEquals(property.getValue(), received.getObjectProperty(property.getKey()), property.getKey());
        }
        assertNull(received.getObjectProperty("absent"));
    }

    @ParameterizedTest
    @ValueSource(ints = {PERSISTENT, NON_PERSISTENT})
    void headers(int deliveryMode) throws Exception {
        Message sent = text("a", "JMSXGroupID", "주문", "JMSXGroupSeq", 3);
        sent.setJMSCorrelationID(WORLD);
        sent.setJMSType("注文");
        sent.setJMSReplyTo(topic);
        producer(queue).send(sent, deliveryMode, 7, 600_000);

        Message received = receive(consumer(queue));
        assertAll(
            () -> assertEquals(sent.getJMSMessageID(), received.getJMSMessageID()),
            () -> assertEquals(sent.getJMSTimestamp(), received.getJMSTimestamp()),
            () -> assertEquals(sent.getJMSExpiration(), received.getJMSExpiration()),
            () -> assertEquals(WORLD, received.getJMSCorrelationID()),
            () -> assertEquals("注文", received.getJMSType()),
            () -> assertEquals(topic, received.getJMSReplyTo()),
            () -> assertEquals(queue, received.getJMSDestination()),
            () -> assertEquals(deliveryMode, received.getJMSDeliveryMode()),
            () -> assertEquals(7, received.getJMSPriority()),
            () -> assertEquals("주문", received.getStringProperty("JMSXGroupID")),
            () -> assertEquals(3, received.getIntProperty("JMSXGroupSeq")),
            () -> assertFalse(received.getJMSRedelivered()),
            () -> assertEquals(1, deliveryCount(received)));
    }

    @Test
    void destinationNamesMayBeInAnyScript() throws Exception {
        send(queue("주문.注文.📨"), "a");
        assertEquals(queue("주문.注文.📨"), receive(consumer(queue("주문.注文.📨"))).getJMSDestination());
    }

    @Test
    void receivedMessageCanBeForwarded() throws Exception {
        send(queue, text(WORLD, "kept", 1));
        send(queue("next"), receive(consumer(queue)));
        assertEquals(1, expect(consumer(queue("next")), WORLD).getObjectProperty("kept"));
    }
}
