import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.*;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Applications as they were written for JEUS and JBoss: they name no provider's class, and look everything up. */
@Timeout(60)
class JndiTest {
    static final long PATIENCE = 30_000;

    record Branch(int getFormatId, byte[] getGlobalTransactionId, byte[] getBranchQualifier) implements Xid {}

    static Context context(String origin, String client) throws Exception {
        var properties = new Properties();
        try (var in = Files.newInputStream(Path.of(System.getProperty("files"), origin + "-" + client + ".properties"))) {
            properties.load(in);
        }
        return new InitialContext(properties);
    }

    static void send(Session session, Object to, String text, String property, String value) throws JMSException {
        var message = session.createTextMessage(text);
        message.setStringProperty(property, value);
        session.createProducer((Destination) to).send(message);
    }

    static String text(MessageConsumer consumer) throws JMSException {
        return assertInstanceOf(TextMessage.class, consumer.receive(PATIENCE)).getText();
    }

    @ParameterizedTest
    @ValueSource(strings = {"activemq", "artemis"})
    void theDelayDelaysAndTheLimitRefuses(String client) throws Exception {
        var context = context("jeus", client);
        var queue = (Queue) context.lookup("jms/OrderQueue");
        try (var connection = ((QueueConnectionFactory) context.lookup("jms/ConnectionFactory")).createQueueConnection("jeus", "jeus")) {
            connection.start();
            var plain = connection.createQueueSession(false, Session.AUTO_ACKNOWLEDGE);
            var transacted = connection.createQueueSession(true, Session.SESSION_TRANSACTED);
            send(plain, queue, "order", "kind", "new");
            try (var receiver = transacted.createReceiver(queue)) {
                assertEquals("order", text(receiver));
                long began = System.nanoTime();
                transacted.rollback();
                assertEquals("order", text(receiver));
                assertTrue(System.nanoTime() - began > 1_450_000_000L, "it came back too soon");
                transacted.commit();
            }
            assertThrows(JMSException.class, () -> {
                for (int i = 0; i < 5; i++) {
                    send(plain, queue, "x".repeat(900), "kind", "large");
                }
            });
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"activemq", "artemis"})
    void theDeclaredSubscriberHasItsBacklogOverTls(String client) throws Exception {
        var context = context("jeus", client);
        var topic = (Topic) context.lookup("jms/가격");
        try (var connection = ((ConnectionFactory) context.lookup("ConnectionFactory")).createConnection()) {
            var session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            send(session, topic, "far", "region", "부산");
            send(session, topic, "near", "region", "서울");
        }
        var factory = assertInstanceOf(XAConnectionFactory.class, context.lookup("jms/BillingFactory"));
        try (var connection = factory.createXAConnection()) {
            assertEquals("billing", connection.getClientID());
            connection.start();
            var session = connection.createXASession();
            var subscriber = session.createDurableSubscriber(topic, "prices", "region = '서울'", false);
            var xid = new Branch(1, new byte[] {1}, new byte[] {1});
            session.getXAResource().start(xid, XAResource.TMNOFLAGS);
            assertEquals("near", text(subscriber));
            assertNull(subscriber.receiveNoWait());
            session.getXAResource().end(xid, XAResource.TMSUCCESS);
            session.getXAResource().commit(xid, true);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"activemq", "artemis"})
    void exportedEntriesAreFoundAsRemoteClientsSpellThem(String client) throws Exception {
        var context = context("jboss", client);
        try (var connection = ((ConnectionFactory) context.lookup("jms/RemoteConnectionFactory")).createConnection("app", "secret")) {
            connection.start();
            var session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            send(session, context.lookup("jms/queue/invoices"), "memo", "kind", "memo");
            send(session, context.lookup("jms/queue/invoices"), "due", "kind", "invoice");
            assertEquals("due", text(session.createConsumer((Queue) context.lookup("java:jboss/exported/jms/queue/invoices"))));
            assertInstanceOf(Topic.class, context.lookup("topic/news"));
        }
    }
}
