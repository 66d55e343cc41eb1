package pabal.support;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static pabal.support.Messages.body;
import static pabal.support.Messages.receive;
import static pabal.support.Messages.text;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Enumeration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.apache.activemq.ActiveMQConnection;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.extension.TestExecutionExceptionHandler;

/**
 * Gives each test a broker, destinations that no other test uses, and connections that are closed after it.
 * Options are named as in ActiveMQ's URL, and {@link Provider} says what other clients make of them.
 */
public abstract class JmsTest {
    protected static final Provider PROVIDER = Provider.CURRENT;
    protected static final boolean QPID = PROVIDER.getClass().getSimpleName().equals("Qpid");
    protected static final String PULL = prefetch(0);
    protected static final String SYNCHRONOUS_SENDS = "jms.alwaysSyncSend=true";
    protected static final String SYNCHRONOUS_ACKS = "jms.sendAcksAsync=false";
    protected static final String TRUSTING = "jms.trustAllPackages=true";
    protected static final String UNAWARE = "jms.watchTopicAdvisories=false";
    protected static final String REDELIVER_AT_ONCE =
        "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";

    protected final String name = "t" + UUID.randomUUID().toString().replace("-", "");
    protected final Queue queue = PROVIDER.queue(name);
    protected final Topic topic = PROVIDER.topic(name);
    protected Broker broker;

    private final Deque<AutoCloseable> resources = new ArrayDeque<>();
    private Session sender;

    @RegisterExtension
    final TestExecutionExceptionHandler showBrokerLog = (context, failure) -> {
        String log = broker.log();
        System.err.println("The broker's log ends:\n" + log.substring(Math.max(0, log.length() - 2000)));
        throw failure;
    };

    @BeforeEach
    void useSharedBroker() throws Exception {
        broker = Broker.shared();
    }

    @AfterEach
    void closeResources() throws Exception {
        while (!resources.isEmpty()) {
            try {
                resources.pop().close();
            } catch (JMSException lost) {
                // The test killed this connection's broker or cut its socket.
            }
        }
    }

    protected static String prefetch(int messages) {
        return "jms.prefetchPolicy.all=" + messages;
    }

    protected static String clientId(String id) {
        return "jms.clientID=" + id;
    }

    protected static String compression(boolean on) {
        return "jms.useCompression=" + on;
    }

    protected <T extends AutoCloseable> T closeLater(T resource) {
        resources.push(resource);
        return resource;
    }

    /** Gives this test a broker of its own, with a configuration file in which {@code NAME} stands for {@link #name}. */
    protected void useOwnBroker(String toml) throws Exception {
        broker = closeLater(Broker.launch(toml.replaceAll("\\bNAME\\b", name)));
        sender = null;
    }

    /** Gives this test a broker of its own with one policy, for the destinations named exactly {@link #name}. */
    protected void usePolicy(String... settings) throws Exception {
        useOwnBroker(policy(settings));
    }

    protected String policy(String... settings) {
        return "[[policy]]\npattern = '" + name + "'\n" + String.join("\n", settings) + "\n";
    }

    /** Kills this test's own broker with SIGKILL and starts it again. */
    protected void crash() throws Exception {
        broker.kill();
        broker.start();
        sender = null;
    }

    protected Connection connectTo(String url, String... options) throws JMSException {
        return start(PROVIDER, url, options);
    }

    protected Connection connect(String... options) throws JMSException {
        return connectTo(broker.url(), options);
    }

    /** A connection of ActiveMQ's client, whichever provider is under test. */
    protected ActiveMQConnection activeMq(String... options) throws JMSException {
        return (ActiveMQConnection) start(ActiveMq.CLIENT, broker.url(), options);
    }

    private Connection start(Provider provider, String url, String... options) throws JMSException {
        List<String> each = Stream.of(options).flatMap(option -> Stream.of(option.split("&"))).toList();
        Connection connection = closeLater(provider.factory(url, each).createConnection());
        connection.start();
        return connection;
    }

    protected Session session(int mode, String... options) throws JMSException {
        return connect(options).createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    protected Session session(String... options) throws JMSException {
        return session(connect(options));
    }

    public static Session session(Connection connection) throws JMSException {
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    /** An automatically acknowledging consumer on a connection of its own. */
    protected MessageConsumer consumer(Destination destination, String... options) throws JMSException {
        return session(options).createConsumer(destination);
    }

    protected MessageConsumer selecting(Destination destination, String selector) throws JMSException {
        return session().createConsumer(destination, selector);
    }

    protected MessageProducer producer(Destination destination) throws JMSException {
        if (sender == null) {
            sender = session();
        }
        return sender.createProducer(destination);
    }

    /** Sends persistent messages and returns when the broker has confirmed them. */
    protected void send(Destination destination, Message... messages) throws JMSException {
        try (MessageProducer producer = producer(destination)) {
            for (Message message : messages) {
                producer.send(message);
            }
        }
    }

    protected void send(Destination destination, String... bodies) throws JMSException {
        for (String body : bodies) {
            send(destination, text(body));
        }
    }

    /** Sends the numbers below {@code count} in one transaction, each as the body and as the property {@code n}. */
    protected void fill(Destination destination, int count) throws JMSException {
        try (Session session = session(Session.SESSION_TRANSACTED)) {
            MessageProducer producer = session.createProducer(destination);
            for (int n = 0; n < count; n++) {
                producer.send(text(Integer.toString(n), "n", n));
            }
            session.commit();
        }
    }

    /** Shows that nothing more is on its way to the consumer: a marker sent now is the next to arrive. */
    protected void expectNoMore(MessageConsumer consumer, Destination destination, Object... properties)
            throws JMSException {
        send(destination, text("marker", properties));
        assertEquals("marker", body(receive(consumer)), "a message arrived that should not have");
    }

    /** Shows that a queue without other consumers delivers these messages and no others. */
    protected void expectQueue(Queue source, String... bodies) throws JMSException {
        try (Connection connection = connect()) {
            MessageConsumer consumer = session(connection).createConsumer(source);
            Messages.expect(consumer, bodies);
            expectNoMore(consumer, source);
        }
    }

    protected List<String> browse(Queue source) throws JMSException {
        return browse(source, null);
    }

    protected List<String> browse(Queue source, String selector) throws JMSException {
        try (Connection connection = connect()) {
            QueueBrowser browser = session(connection).createBrowser(source, selector);
            List<String> bodies = new ArrayList<>();
            for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements(); ) {
                bodies.add(body((Message) messages.nextElement()));
            }
            return bodies;
        }
    }

    /** Waits until consumers hold all of a queue's messages. */
    protected void awaitPrefetched(Queue source) throws Exception {
        Await.until("the messages are prefetched", () -> browse(source).isEmpty());
    }

    /** Takes one particular message from the provider's dead-letter queue, which all tests share. */
    protected Message deadLetter(Message original) throws JMSException {
        return take(PROVIDER.deadLetterQueue(), original);
    }

    protected Message expired(Message original) throws JMSException {
        return take(PROVIDER.expiryQueue(), original);
    }

    private Message take(String source, Message original) throws JMSException {
        return receive(selecting(PROVIDER.queue(source), "JMSMessageID = '" + original.getJMSMessageID() + "'"));
    }

    protected interface Action {
        void run() throws Exception;
    }

    /** Runs a call that is expected to block. */
    protected static Future<?> inBackground(Action action) {
        FutureTask<?> task = new FutureTask<>(() -> {
            action.run();
            return null;
        });
        new Thread(task).start();
        return task;
    }

    protected Queue queue(String suffix) {
        return PROVIDER.queue(name + "." + suffix);
    }

    protected Topic topic(String suffix) {
        return PROVIDER.topic(name + "." + suffix);
    }
}
