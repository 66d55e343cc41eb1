package pabal.support;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import jakarta.jms.XAConnectionFactory;
import jakarta.resource.spi.ActivationSpec;
import jakarta.resource.spi.ResourceAdapter;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;

/** Qpid JMS, which speaks AMQP 1.0. It has no XA and no resource adapter. */
public final class Qpid implements Provider {
    @Override
    public ConnectionFactory factory(String url, List<String> options) {
        List<String> own = new ArrayList<>();
        for (String option : options) {
            String[] pair = option.split("=", 2);
            switch (pair[0]) {
                case "jms.alwaysSyncSend" -> own.add("jms.forceSyncSend=" + pair[1]);
                case "jms.useCompression" -> { } // it has none
                case "jms.redeliveryPolicy.initialRedeliveryDelay", "jms.redeliveryPolicy.redeliveryDelay", "jms.sendAcksAsync",
                     "jms.trustAllPackages", "jms.watchTopicAdvisories" -> { } // it behaves so anyway
                default -> own.add(option);
            }
        }
        return new JmsConnectionFactory(url.replace("tcp://", "amqp://") + (own.isEmpty() ? "" : "?" + String.join("&", own)));
    }

    @Override
    public Queue queue(String name) {
        return new JmsQueue(name);
    }

    @Override
    public Topic topic(String name) {
        return new JmsTopic(name);
    }

    @Override
    public int individualAcknowledge() {
        return 101;
    }

    @Override
    public String rest() {
        return "#";
    }

    @Override
    public String deadLetterQueue() {
        return "ActiveMQ.DLQ";
    }

    @Override
    public String expiryQueue() {
        return deadLetterQueue();
    }

    @Override
    public Map<String, Object> springProperties(String url) {
        return Map.of();
    }

    @Override
    public XAConnectionFactory xaFactory(String url, List<String> options) {
        throw noXa();
    }

    @Override
    public ResourceAdapter adapter(String url) {
        throw noXa();
    }

    @Override
    public ActivationSpec activation(Destination source, String selector, int maxSessions) {
        throw noXa();
    }

    private static UnsupportedOperationException noXa() {
        return new UnsupportedOperationException("Qpid JMS has no XA: mark the test @NotAmqp");
    }
}
