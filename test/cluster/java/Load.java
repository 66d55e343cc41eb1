import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Scanner;
import java.util.concurrent.atomic.AtomicInteger;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;

/**
 * A JMS application that is told of one node only, and has to learn of the others. It sends numbers all the time, and
 * answers each command on its standard input with a line.
 */
public final class Load {
    private static final AtomicInteger sent = new AtomicInteger();
    private static volatile boolean finishing;

    private record Branch(int round) implements Xid {
        public int getFormatId() {
            return round;
        }

        public byte[] getGlobalTransactionId() {
            return new byte[] {1};
        }

        public byte[] getBranchQualifier() {
            return new byte[] {2};
        }
    }

    private interface Work {
        void run(XASession session) throws JMSException, XAException;
    }

    public static void main(String[] args) throws Exception {
        Connection connection = new ActiveMQConnectionFactory("failover:(tcp://" + args[0] + ")?maxReconnectDelay=200"
            + "&nested.wireFormat.maxInactivityDuration=2000&nested.wireFormat.maxInactivityDurationInitalDelay=2000")
            .createConnection();
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(session.createQueue("jms"));
        Thread sender = new Thread(() -> keepSending(session, producer));
        sender.start();

        for (Scanner commands = new Scanner(System.in); commands.hasNext(); System.out.println(sent)) {
            switch (commands.next()) {
                case "prepare" -> prepare(new Branch(commands.nextInt()), commands.next());
                case "commit" -> commit(new Branch(commands.nextInt()), commands.next());
                case "finish" -> {
                    finishing = true;
                    sender.join();
                }
                default -> { }
            }
        }
        System.exit(0);
    }

    private static void keepSending(Session session, MessageProducer producer) {
        try {
            for (; !finishing; sent.incrementAndGet()) {
                BytesMessage message = session.createBytesMessage();
                message.writeBytes(sent.toString().getBytes(StandardCharsets.UTF_8));
                producer.send(message);
            }
        } catch (JMSException e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    /** Prepares the move of one message from xa.in to xa.out. */
    private static void prepare(Branch branch, String node) throws Exception {
        persist(node, session -> {
            if (inDoubt(session, branch)) {
                return;
            }
            XAResource resource = session.getXAResource();
            var consumer = session.createConsumer(session.createQueue("xa.in"));
            resource.start(branch, XAResource.TMNOFLAGS);
            var message = consumer.receive(5000);
            if (message == null) {
                throw new JMSException("nothing came");
            }
            session.createProducer(session.createQueue("xa.out")).send(message);
            resource.end(branch, XAResource.TMSUCCESS);
            resource.prepare(branch);
        });
    }

    private static void commit(Branch branch, String node) throws Exception {
        boolean[] found = {false};
        persist(node, session -> {
            if (inDoubt(session, branch)) {
                found[0] = true;
                session.getXAResource().commit(branch, false);
            } else if (!found[0]) {
                throw new IllegalStateException("the prepared " + branch + " is lost");
            }
        });
    }

    private static boolean inDoubt(XASession session, Branch branch) throws XAException {
        return Arrays.stream(session.getXAResource().recover(XAResource.TMSTARTRSCAN))
            .anyMatch(xid -> xid.getFormatId() == branch.round);
    }

    /** Tries again and again, as a transaction manager does: a busy machine may cause an election at any time. */
    private static void persist(String node, Work work) throws Exception {
        var factory = new ActiveMQXAConnectionFactory("tcp://" + node + "?jms.prefetchPolicy.all=0");
        for (long deadline = System.nanoTime() + 30_000_000_000L; ; Thread.sleep(100)) {
            try (XAConnection connection = factory.createXAConnection()) {
                connection.start();
                work.run(connection.createXASession());
                return;
            } catch (JMSException | XAException e) {
                if (System.nanoTime() > deadline) {
                    throw e;
                }
            }
        }
    }
}
