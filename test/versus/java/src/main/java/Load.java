import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A load in plain JMS, with the client's default options: {@code Load FACTORY-CLASS URL BROKER-PID}. Producers send for a
 * while, and a run ends when every consumer has all that they sent. Each run prints a line of JSON.
 */
public final class Load {
    private static final int RUNS = Integer.getInteger("runs");
    private static final long RUN_NANOS = Long.getLong("nanos");
    private static final boolean PERSISTENT = Boolean.getBoolean("persistent");
    private static final int PRODUCERS = Integer.getInteger("producers", 1);
    /** Messages in a transaction; 0 for no transactions. */
    private static final int BATCH = Integer.getInteger("batch", 0);
    /** Durable subscriptions to a topic; 0 for one consumer of a queue. */
    private static final int SUBSCRIPTIONS = Integer.getInteger("subscriptions", 0);
    private static final byte[] BODY = new byte[1024];
    private static final long PATIENCE_NANOS = 120_000_000_000L;

    private final ConnectionFactory factory;
    private final ProcessHandle broker;
    private final List<Callable<Long>> producers = new ArrayList<>();
    private final List<AtomicLong> received = new ArrayList<>();
    private final ExecutorService threads = Executors.newFixedThreadPool(PRODUCERS);

    public static void main(String[] args) {
        try {
            Load load = new Load((ConnectionFactory) Class.forName(args[0]).getConstructor(String.class).newInstance(args[1]),
                ProcessHandle.of(Long.parseLong(args[2])).orElseThrow());
            for (int run = 0; run < RUNS; run++) {
                load.run();
            }
        } catch (Exception failure) {
            fail(failure);
        }
        System.exit(0);
    }

    private static void fail(Exception failure) {
        failure.printStackTrace();
        System.exit(1);
    }

    private Load(ConnectionFactory factory, ProcessHandle broker) throws JMSException {
        this.factory = factory;
        this.broker = broker;
        for (int n = 0; n < Math.max(SUBSCRIPTIONS, 1); n++) {
            Session session = session("consumer" + n, Session.AUTO_ACKNOWLEDGE);
            MessageConsumer consumer = destination(session) instanceof Topic topic
                ? session.createDurableSubscriber(topic, "load") : session.createConsumer(destination(session));
            AtomicLong count = new AtomicLong();
            consumer.setMessageListener(message -> count.incrementAndGet());
            received.add(count);
        }
        for (int n = 0; n < PRODUCERS; n++) {
            Session session = session("producer" + n, BATCH > 0 ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
            MessageProducer producer = session.createProducer(destination(session));
            producer.setDeliveryMode(PERSISTENT ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
            producers.add(() -> produce(session, producer));
        }
    }

    private Session session(String clientId, int mode) throws JMSException {
        Connection connection = factory.createConnection();
        connection.setClientID(clientId);
        connection.setExceptionListener(Load::fail);
        connection.start();
        return connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    private static Destination destination(Session session) throws JMSException {
        return SUBSCRIPTIONS > 0 ? session.createTopic("load") : session.createQueue("load");
    }

    private static long produce(Session session, MessageProducer producer) throws JMSException {
        long sent = 0;
        for (long start = System.nanoTime(); System.nanoTime() - start < RUN_NANOS; ) {
            for (int n = 0; n < Math.max(BATCH, 1); n++, sent++) {
                BytesMessage message = session.createBytesMessage();
                message.writeBytes(BODY);
                producer.send(message);
            }
            if (BATCH > 0) {
                session.commit();
            }
        }
        return sent;
    }

    private void run() throws Exception {
        Map<Long, Long> threadsBefore = threadNanos();
        long brokerBefore = cpuNanos(broker);
        long clientBefore = cpuNanos(ProcessHandle.current());
        long start = System.nanoTime();
        long sent = 0;
        for (Future<Long> producer : threads.invokeAll(producers)) {
            sent += producer.get();
        }
        awaitAll(sent);
        long nanos = System.nanoTime() - start;
        long busiest = threadNanos().entrySet().stream()
            .mapToLong(thread -> thread.getValue() - threadsBefore.getOrDefault(thread.getKey(), 0L)).max().orElseThrow();
        System.out.printf("{\"Messages\":%s,\"Elapsed\":%s,\"Broker\":%s,\"Client\":%s,\"BusiestThread\":%s}%n",
            sent, nanos, cpuNanos(broker) - brokerBefore, cpuNanos(ProcessHandle.current()) - clientBefore, busiest);
    }

    private void awaitAll(long sent) throws InterruptedException {
        long start = System.nanoTime();
        for (AtomicLong count : received) {
            while (count.get() < sent && System.nanoTime() - start < PATIENCE_NANOS) {
                Thread.sleep(1);
            }
            long got = count.getAndSet(0);
            if (got != sent) {
                throw new IllegalStateException("a consumer got " + got + " of " + sent + " messages");
            }
        }
    }

    private static long cpuNanos(ProcessHandle process) {
        return process.info().totalCpuDuration().orElseThrow().toNanos();
    }

    private static Map<Long, Long> threadNanos() {
        ThreadMXBean bean = ManagementFactory.getThreadMXBean();
        Map<Long, Long> nanos = new HashMap<>();
        for (long id : bean.getAllThreadIds()) {
            nanos.put(id, bean.getThreadCpuTime(id));
        }
        return nanos;
    }
}
