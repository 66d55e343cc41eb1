package pabal.support;

import jakarta.jms.Queue;
import jakarta.jms.Topic;
import jakarta.resource.spi.ActivationSpec;
import jakarta.resource.spi.ResourceAdapter;
import java.util.Map;
import org.apache.activemq.artemis.api.core.TransportConfiguration;
import org.apache.activemq.artemis.api.jms.ActiveMQJMSClient;
import org.apache.activemq.artemis.core.remoting.impl.netty.NettyConnectorFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.activemq.artemis.ra.ActiveMQResourceAdapter;
import org.apache.activemq.artemis.ra.inflow.ActiveMQActivationSpec;

/** ActiveMQ Artemis's client and resource adapter. */
public final class Artemis extends CoreProvider {
    @Override
    protected String connector() {
        return NettyConnectorFactory.class.getName();
    }

    @Override
    protected Object newFactory(Map<String, Object> parameters) {
        return new ActiveMQConnectionFactory(false, new TransportConfiguration(connector(), parameters));
    }

    @Override
    protected String upgradeParameter() {
        return "httpUpgradeEnabled";
    }

    @Override
    protected ResourceAdapter newAdapter() {
        return new ActiveMQResourceAdapter();
    }

    @Override
    protected ActivationSpec newActivation() {
        return new ActiveMQActivationSpec();
    }

    @Override
    public String property(String suffix) {
        return "_AMQ_" + suffix;
    }

    @Override
    public String address(String queue) {
        return queue;
    }

    @Override
    public Queue queue(String name) {
        return ActiveMQJMSClient.createQueue(name);
    }

    @Override
    public Topic topic(String name) {
        return ActiveMQJMSClient.createTopic(name);
    }

    @Override
    public Map<String, Object> springProperties(String url) {
        return Map.of("spring.artemis.broker-url", url,
            "spring.autoconfigure.exclude", "org.springframework.boot.autoconfigure.jms.activemq.ActiveMQAutoConfiguration");
    }
}
