package pabal.support;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import jakarta.jms.XAConnectionFactory;
import jakarta.resource.spi.ActivationSpec;
import jakarta.resource.spi.ResourceAdapter;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.beans.BeanWrapperImpl;

/** What the clients of HornetQ and Artemis have in common. Their own options are properties of the connection factory. */
public abstract class CoreProvider implements Provider {
    /** The class that connects over TCP. */
    protected abstract String connector();

    /** Returns a factory, also for XA, with some parameters of its connector. */
    protected abstract Object newFactory(Map<String, Object> parameters);

    protected abstract String upgradeParameter();

    protected abstract ResourceAdapter newAdapter();

    protected abstract ActivationSpec newActivation();

    /** The name of a property that the broker knows, such as {@code DUPL_ID}. */
    public abstract String property(String suffix);

    /** The address that the client gives a queue. */
    public abstract String address(String queue);

    @Override
    public ConnectionFactory factory(String url, List<String> options) {
        return (ConnectionFactory) configuredFactory(url, options);
    }

    @Override
    public XAConnectionFactory xaFactory(String url, List<String> options) {
        return (XAConnectionFactory) configuredFactory(url, options);
    }

    private Object configuredFactory(String url, List<String> options) {
        Map<String, Object> parameters = new HashMap<>(Map.of("host", URI.create(url).getHost(), "port", URI.create(url).getPort()));
        Map<String, Object> properties = new HashMap<>();
        for (String option : options) {
            String[] pair = option.split("=", 2);
            switch (pair[0]) {
                case "jms.clientID" -> properties.put("clientID", pair[1]);
                case "jms.useCompression" -> properties.put("compressLargeMessage", pair[1]);
                case "jms.prefetchPolicy.all" -> properties.put("consumerWindowSize", 400 * Integer.parseInt(pair[1]));
                case "jms.sendAcksAsync" -> properties.put("blockOnAcknowledge", !Boolean.parseBoolean(pair[1]));
                case "jms.alwaysSyncSend" -> properties.put("blockOnNonDurableSend", pair[1]);
                case "jms.redeliveryPolicy.initialRedeliveryDelay", "jms.redeliveryPolicy.redeliveryDelay",
                     "jms.trustAllPackages", "jms.watchTopicAdvisories" -> { } // these clients behave so anyway
                case "httpUpgradeEnabled" -> parameters.put(upgradeParameter(), pair[1]);
                default -> properties.put(pair[0], pair[1]);
            }
        }
        return with(newFactory(parameters), properties);
    }

    public static <T> T with(T bean, Map<String, ?> properties) {
        new BeanWrapperImpl(bean).setPropertyValues(properties);
        return bean;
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
        return "DLQ";
    }

    @Override
    public String expiryQueue() {
        return "ExpiryQueue";
    }

    @Override
    public ResourceAdapter adapter(String url) {
        URI broker = URI.create(url);
        return with(newAdapter(), Map.of(
            "connectorClassName", connector(), "connectionParameters", "host=" + broker.getHost() + ";port=" + broker.getPort(),
            "useAutoRecovery", false, "retryInterval", 50));
    }

    @Override
    public ActivationSpec activation(Destination source, String selector, int maxSessions) throws JMSException {
        Map<String, Object> properties = new HashMap<>(Map.of(
            "useJNDI", false, "maxSession", maxSessions, "transactionTimeout", 960,
            "destinationType", (source instanceof Topic ? Topic.class : Queue.class).getName(),
            "destination", source instanceof Topic topic ? topic.getTopicName() : ((Queue) source).getQueueName()));
        properties.put("messageSelector", selector);
        return with(newActivation(), properties);
    }
}
