import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.ToNumberPolicy;
import jakarta.jms.*;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/** Drives stock JMS clients for the tests in Go: a request is a line of JSON on standard input, and so is its answer. */
public class Agent {
    static final long PATIENCE_MILLIS = 30_000;

    record Request(int Client, String Do, String Provider, String Address, String Mode, String Destination, String Selector, Letter Letter) {}

    record Answer(String Error, Letter Letter) {}

    record Letter(String Text, String Bytes, Map<String, Object> Map, Map<String, Object> Properties, String ID, String CorrelationID,
                  String Type, String Group, int Priority, boolean Persistent, long TTL) {}

    record Branch(int getFormatId, byte[] getGlobalTransactionId, byte[] getBranchQualifier) implements Xid {}

    static final Xid BRANCH = new Branch(1, new byte[] {1}, new byte[] {2});

    public static void main(String[] args) throws Exception {
        Gson json = new GsonBuilder().setObjectToNumberStrategy(ToNumberPolicy.LONG_OR_DOUBLE).create();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        Map<Integer, Agent> clients = new HashMap<>();
        for (String line; (line = in.readLine()) != null; ) {
            Request request = json.fromJson(line, Request.class);
            try {
                out.println(json.toJson(new Answer(null, clients.computeIfAbsent(request.Client, n -> new Agent()).handle(request))));
            } catch (Exception e) {
                out.println(json.toJson(new Answer(e + ", caused by " + e.getCause(), null)));
            }
            if (request.Do.equals("close")) {
                clients.remove(request.Client);
            }
        }
        System.exit(0);
    }

    Connection connection;
    Session session;
    XAResource xa;
    MessageProducer producer;
    MessageConsumer consumer;
    Destination replies;
    Message last;

    Letter handle(Request r) throws Exception {
        switch (r.Do) {
            case "open" -> open(r);
            case "close" -> {
                if (connection != null) { // it may have failed to open, or have been closed already
                    connection.close();
                }
            }
            case "listen" -> consumer = session.createConsumer(destination(r.Destination), r.Selector);
            case "listen for replies" -> consumer = session.createConsumer(replies = session.createTemporaryQueue());
            case "subscribe" -> session.createDurableSubscriber((Topic) destination(r.Destination), "s");
            case "send" -> { return send(destination(r.Destination), r.Letter); }
            case "reply" -> { return send(last.getJMSReplyTo(), r.Letter); }
            case "send with a callback" -> sendWithCallback(destination(r.Destination), write(r.Letter));
            case "receive" -> { return read(last = consumer.receive(PATIENCE_MILLIS)); }
            case "commit" -> session.commit();
            case "start" -> xa.start(BRANCH, XAResource.TMNOFLAGS);
            case "end" -> xa.end(BRANCH, XAResource.TMSUCCESS);
            case "prepare" -> xa.prepare(BRANCH);
            case "commit in one phase" -> xa.commit(BRANCH, true);
            case "commit what is prepared" -> {
                for (Xid xid : xa.recover(XAResource.TMSTARTRSCAN)) {
                    xa.commit(xid, false);
                }
            }
            default -> throw new IllegalArgumentException(r.Do);
        }
        return null;
    }

    void open(Request r) throws JMSException {
        ConnectionFactory factory = switch (r.Provider) {
            case "OpenWire" -> r.Mode.equals("xa")
                ? new org.apache.activemq.ActiveMQXAConnectionFactory("tcp://" + r.Address)
                : new org.apache.activemq.ActiveMQConnectionFactory("tcp://" + r.Address + "?jms.useAsyncSend=" + r.Mode.equals("async"));
            case "Core" -> new org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory(
                "tcp://" + r.Address + (r.Mode.equals("async") ? "?blockOnDurableSend=false&confirmationWindowSize=65536" : ""));
            default -> new org.apache.qpid.jms.JmsConnectionFactory("amqp://" + r.Address + "?jms.forceAsyncSend=" + r.Mode.equals("async"));
        };
        connection = r.Mode.equals("xa") ? ((XAConnectionFactory) factory).createXAConnection() : factory.createConnection();
        if (r.Mode.equals("named")) {
            connection.setClientID("me");
        }
        if (r.Mode.equals("xa")) {
            XASession branches = ((XAConnection) connection).createXASession();
            session = branches;
            xa = branches.getXAResource();
        } else {
            session = connection.createSession(r.Mode.equals("transacted"), Session.AUTO_ACKNOWLEDGE);
        }
        producer = session.createProducer(null);
        connection.start();
    }

    Destination destination(String name) throws JMSException {
        return name.startsWith("/topic/") ? session.createTopic(name.substring(7)) : session.createQueue(name);
    }

    Letter send(Destination to, Letter letter) throws JMSException {
        Message m = write(letter);
        producer.send(to, m, letter.Persistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT, letter.Priority, letter.TTL);
        return new Letter(null, null, null, null, m.getJMSMessageID(), null, null, null, 0, false, 0);
    }

    void sendWithCallback(Destination to, Message m) throws Exception {
        var done = new CompletableFuture<Void>();
        if (producer instanceof org.apache.activemq.ActiveMQMessageProducer classic) {
            classic.send(to, m, new org.apache.activemq.AsyncCallback() {
                public void onSuccess() { done.complete(null); }
                public void onException(JMSException e) { done.completeExceptionally(e); }
            });
        } else {
            producer.send(to, m, new CompletionListener() {
                public void onCompletion(Message sent) { done.complete(null); }
                public void onException(Message sent, Exception e) { done.completeExceptionally(e); }
            });
        }
        done.get(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
    }

    Message write(Letter letter) throws JMSException {
        Message m;
        if (letter.Map != null) {
            MapMessage map = session.createMapMessage();
            for (var entry : letter.Map.entrySet()) {
                map.setObject(entry.getKey(), entry.getValue());
            }
            m = map;
        } else if (letter.Bytes != null) {
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes(Base64.getDecoder().decode(letter.Bytes));
            m = bytes;
        } else {
            m = session.createTextMessage(letter.Text);
        }
        for (var entry : (letter.Properties == null ? Map.<String, Object>of() : letter.Properties).entrySet()) {
            m.setObjectProperty(entry.getKey(), entry.getValue());
        }
        if (letter.Group != null) {
            m.setStringProperty("JMSXGroupID", letter.Group);
        }
        m.setJMSCorrelationID(letter.CorrelationID);
        m.setJMSType(letter.Type);
        m.setJMSReplyTo(replies);
        return m;
    }

    static Letter read(Message m) throws JMSException {
        if (m == null) {
            throw new JMSException("no message came");
        }
        Map<String, Object> map = null, properties = new HashMap<>();
        String bytes = null;
        if (m instanceof MapMessage entries) {
            map = new HashMap<>();
            for (Object name : Collections.list(entries.getMapNames())) {
                map.put((String) name, entries.getObject((String) name));
            }
        } else if (m instanceof ObjectMessage object && object.getObject() instanceof Map<?, ?> entries) {
            map = new HashMap<>(); // Qpid JMS shows an AMQP map so, unless its sender marks it as JMS's
            for (var entry : entries.entrySet()) {
                map.put(entry.getKey().toString(), entry.getValue());
            }
        } else if (m instanceof BytesMessage stream) {
            byte[] content = new byte[(int) stream.getBodyLength()];
            stream.readBytes(content);
            bytes = Base64.getEncoder().encodeToString(content);
        }
        for (Object name : Collections.list(m.getPropertyNames())) {
            properties.put((String) name, m.getObjectProperty((String) name));
        }
        return new Letter(m instanceof TextMessage text ? text.getText() : null, bytes, map, properties,
            m.getJMSMessageID(), m.getJMSCorrelationID(), m.getJMSType(), m.getStringProperty("JMSXGroupID"), m.getJMSPriority(),
            m.getJMSDeliveryMode() == DeliveryMode.PERSISTENT, m.getJMSExpiration() == 0 ? 0 : m.getJMSExpiration() - System.currentTimeMillis());
    }
}
