import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.XASession;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;

/** Holds queues up in the ways that only a JMS client can, until its standard input ends. */
public class Stuck {
  record Branch(int getFormatId, byte[] getGlobalTransactionId, byte[] getBranchQualifier) implements Xid {}

  public static void main(String[] args) throws Exception {
    String url = System.getenv("BROKER_URL") + "?jms.prefetchPolicy.all=2";
    try (Connection connection = new ActiveMQConnectionFactory("ops", "secret", url).createConnection()) {
      connection.setClientID("warehouse");
      connection.start();

      consume(connection, "invoices", "region = 'EU'");
      send(session(connection), "invoices", 3, null);

      consume(connection, "shipments", null);
      consume(connection, "shipments", null);
      send(session(connection), "shipments", 5, "customer-17");

      consume(connection, "ledger?consumer.exclusive=true", null);
      consume(connection, "ledger?consumer.exclusive=true", null);
      send(session(connection), "ledger", 5, null);

      consume(connection, "Consumer.VirtualTopic.orders", null);
      prepare(url, "transfers", "first");
      prepare(url, "transfers", "second");

      System.out.println("stuck");
      System.in.read();
    }
  }

  static Session session(Connection connection) throws JMSException {
    return connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
  }

  static void consume(Connection connection, String queue, String selector) throws JMSException {
    Session session = session(connection);
    session.createConsumer(session.createQueue(queue), selector);
  }

  static void send(Session session, String queue, int count, String group) throws JMSException {
    MessageProducer producer = session.createProducer(session.createQueue(queue));
    for (int i = 0; i < count; i++) {
      TextMessage message = session.createTextMessage("number " + i);
      message.setStringProperty("region", "US");
      if (group != null) {
        message.setStringProperty("JMSXGroupID", group);
      }
      producer.send(message);
    }
  }

  static void prepare(String url, String queue, String id) throws Exception {
    try (var connection = new ActiveMQXAConnectionFactory("ops", "secret", url).createXAConnection()) {
      XASession session = connection.createXASession();
      Xid xid = new Branch(1, id.getBytes(), "b".getBytes());
      session.getXAResource().start(xid, XAResource.TMNOFLAGS);
      send(session, queue, 2, null);
      session.getXAResource().end(xid, XAResource.TMSUCCESS);
      session.getXAResource().prepare(xid);
    }
  }
}
