package pabal.support;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import jakarta.resource.spi.ActivationSpec;
import jakarta.resource.spi.ResourceAdapter;
import java.util.List;
import java.util.Map;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.ra.ActiveMQActivationSpec;
import org.apache.activemq.ra.ActiveMQResourceAdapter;

/** ActiveMQ's client. Every profile has it, as the other side of a conversion and to watch advisories. */
public final class ActiveMq implements Provider {
    public static final ActiveMq CLIENT = new ActiveMq();

    private static String withOptions(String url, List<String> options) {
        return options.isEmpty() ? url : url + "?" + String.join("&", options);
    }

    @Override
    public ActiveMQConnectionFactory factory(String url, List<String> options) {
        return new ActiveMQConnectionFactory(withOptions(url, options));
    }

    @Override
    public ActiveMQXAConnectionFactory xaFactory(String url, List<String> options) {
        return new ActiveMQXAConnectionFactory(withOptions(url, options));
    }

    @Override
    public ActiveMQQueue queue(String name) {
        return new ActiveMQQueue(name);
    }

    @Override
    public ActiveMQTopic topic(String name) {
        return new ActiveMQTopic(name);
    }

    @Override
    public int individualAcknowledge() {
        return ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE;
    }

    @Override
    public String rest() {
        return ">";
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
    public ResourceAdapter adapter(String url) {
        var adapter = new ActiveMQResourceAdapter();
        adapter.setServerUrl(url);
        adapter.setInitialRedeliveryDelay(0L);
        return adapter;
    }

    @Override
    public ActivationSpec activation(Destination source, String selector, int maxSessions) throws JMSException {
        var spec = new ActiveMQActivationSpec();
        spec.setDestinationType((source instanceof Topic ? Topic.class : Queue.class).getName());
        spec.setDestination(ActiveMQDestination.transform(source).getPhysicalName());
        spec.setMessageSelector(selector);
        spec.setMaxSessions(Integer.toString(maxSessions));
        return spec;
    }

    @Override
    public Map<String, Object> springProperties(String url) {
        return Map.of("spring.activemq.broker-url", url);
    }
}
