package pabal.support;

import jakarta.jms.Queue;
import jakarta.jms.Topic;
import jakarta.resource.spi.ActivationSpec;
import jakarta.resource.spi.ResourceAdapter;
import java.util.Map;
import org.hornetq.api.core.TransportConfiguration;
import org.hornetq.api.jms.HornetQJMSClient;
import org.hornetq.core.remoting.impl.netty.NettyConnectorFactory;
import org.hornetq.jms.client.HornetQXAConnectionFactory;
import org.hornetq.ra.HornetQResourceAdapter;
import org.hornetq.ra.inflow.HornetQActivationSpec;

/** HornetQ's client and resource adapter. */
public final class HornetQ extends CoreProvider {
    @Override
    protected String connector() {
        return NettyConnectorFactory.class.getName();
    }

    @Override
    protected Object newFactory(Map<String, Object> parameters) {
        // The default of 32 KiB is under loopback's segment size, so each chunk would wait for TCP's delayed acknowledgement.
        parameters.put("tcp-send-buffer-size", 1 << 20);
        return new HornetQXAConnectionFactory(false, new TransportConfiguration(connector(), parameters));
    }

    @Override
    protected String upgradeParameter() {
        return "http-upgrade-enabled";
    }

    @Override
    protected ResourceAdapter newAdapter() {
        return new HornetQResourceAdapter();
    }

    @Override
    protected ActivationSpec newActivation() {
        return new HornetQActivationSpec();
    }

    @Override
    public String property(String suffix) {
        return "_HQ_" + suffix;
    }

    @Override
    public String address(String queue) {
        return "jms.queue." + queue;
    }

    @Override
    public Queue queue(String name) {
        return HornetQJMSClient.createQueue(name);
    }

    @Override
    public Topic topic(String name) {
        return HornetQJMSClient.createTopic(name);
    }

    @Override
    public Map<String, Object> springProperties(String url) {
        return Map.of();
    }
}
