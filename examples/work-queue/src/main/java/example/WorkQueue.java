package example;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.concurrent.CountDownLatch;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Two workers share a queue of jobs. A job whose transaction is rolled back is delivered again. */
public class WorkQueue {
    private static final int JOBS = 6;

    public static void main(String[] args) throws Exception {
        var factory = new ActiveMQConnectionFactory(System.getProperty("url", "tcp://localhost:61616"));
        factory.getPrefetchPolicy().setQueuePrefetch(1); // a busy worker hoards no jobs

        try (Connection connection = factory.createConnection()) {
            CountDownLatch unfinished = new CountDownLatch(JOBS);
            startWorker("worker-1", connection, unfinished);
            startWorker("worker-2", connection, unfinished);
            connection.start();

            Session session = connection.createSession();
            MessageProducer producer = session.createProducer(session.createQueue("jobs"));
            for (int job = 1; job <= JOBS; job++) {
                producer.send(session.createTextMessage("job " + job)); // returns once the job is on disk
            }
            unfinished.await();
        }
    }

    private static void startWorker(String name, Connection connection, CountDownLatch unfinished) throws JMSException {
        Session session = connection.createSession(Session.SESSION_TRANSACTED);
        session.createConsumer(session.createQueue("jobs")).setMessageListener(message -> {
            try {
                String job = message.getBody(String.class);
                if (job.equals("job 3") && !message.getJMSRedelivered()) {
                    System.out.println(name + " failed " + job);
                    session.rollback();
                    return;
                }
                session.commit();
                System.out.println(name + " finished " + job);
                unfinished.countDown();
            } catch (JMSException e) {
                throw new IllegalStateException(e);
            }
        });
    }
}
