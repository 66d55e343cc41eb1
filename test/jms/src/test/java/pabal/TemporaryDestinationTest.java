package pabal;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.numbers;
import static pabal.support.Messages.text;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQTempQueue;
import org.apache.activemq.command.ActiveMQTempTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import pabal.support.Await;
import pabal.support.JmsTest;
import pabal.support.OpenWireOnly;
import pabal.support.Relay;

/** Temporary queues and topics: anyone may send, only the owner consumes, and they end with the owner. */
class TemporaryDestinationTest extends JmsTest {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void requestAndReply(boolean replyOnTopic) throws Exception {
        Session responder = session();
        MessageConsumer requests = responder.createConsumer(queue);
        MessageProducer replier = responder.createProducer(null);
        Session requester = session();

        // The responder refuses to send to a destination whose advisory has not overtaken the request.
        for (String n : numbers(0, 25)) {
            Destination replyTo = replyOnTopic ? requester.createTemporaryTopic() : requester.createTemporaryQueue();
            MessageConsumer replies = requester.createConsumer(replyTo);
            Message request = text(n);
            request.setJMSReplyTo(replyTo);
            send(queue, request);

            replier.send(expect(requests, n).getJMSReplyTo(), text("re " + n));
            Destination source = expect(replies, "re " + n).getJMSDestination();
            assertEquals(ActiveMQDestination.transform(replyTo).getPhysicalName(), ActiveMQDestination.transform(source).getPhysicalName());
        }
    }

    @Test
    @OpenWireOnly
    void laterConnectionLearnsOfExistingOnes() throws Exception {
        Session owner = session();
        TemporaryQueue temporary = owner.createTemporaryQueue();
        ActiveMQConnection later = activeMq();
        Await.until("the advisory is replayed", () -> !later.isDeleted((ActiveMQDestination) temporary));

        session(later).createProducer(temporary).send(text("a"));
        expect(owner.createConsumer(temporary), "a");
    }

    @Test
    void deletingOneIsAnnounced() throws Exception {
        ActiveMQConnection observer = activeMq();
        TemporaryTopic temporary = session().createTemporaryTopic();
        var announced = new ActiveMQTempTopic(bare(temporary.getTopicName()));
        Await.until("it is announced", () -> !observer.isDeleted(announced));
        temporary.delete();
        Await.until("its end is announced", () -> observer.isDeleted(announced));
    }

    @Test
    void endsWithALostOwner() throws Exception {
        ActiveMQConnection observer = activeMq();
        Relay relay = closeLater(new Relay(broker));
        var temporary = new ActiveMQTempQueue(bare(session(connectTo(relay.url())).createTemporaryQueue().getQueueName()));
        Await.until("it is announced", () -> !observer.isDeleted(temporary));
        relay.cut();
        Await.until("its end is announced", () -> observer.isDeleted(temporary));
    }

    @Test
    void sendToADeletedOneIsRefused() throws Exception {
        TemporaryQueue temporary = session().createTemporaryQueue();
        MessageProducer producer = session(UNAWARE).createProducer(null);
        temporary.delete();
        assertThrows(JMSException.class, () -> producer.send(temporary, text("a")));
    }

    /** An AMQP 1.0 address starts with its kind. */
    private static String bare(String name) {
        return name.replaceFirst("^temp-(queue|topic)://", "");
    }
}
