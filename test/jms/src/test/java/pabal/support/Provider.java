package pabal.support;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import jakarta.jms.XAConnectionFactory;
import jakarta.resource.ResourceException;
import jakarta.resource.spi.ActivationSpec;
import jakarta.resource.spi.ResourceAdapter;
import java.util.List;
import java.util.Map;
import org.springframework.beans.BeanUtils;
import org.springframework.util.ClassUtils;

/**
 * What the suite needs of a JMS provider beyond JMS. A URL is {@code tcp://HOST:PORT}. Options are named as in
 * ActiveMQ's URL; another provider translates those that {@link JmsTest} has constants for, and takes the rest as its own.
 */
public interface Provider {
    /** The one under test, which the Maven profile names. */
    Provider CURRENT = BeanUtils.instantiateClass(
        ClassUtils.resolveClassName("pabal.support." + System.getProperty("provider"), null), Provider.class);

    ConnectionFactory factory(String url, List<String> options);

    XAConnectionFactory xaFactory(String url, List<String> options);

    Queue queue(String name);

    Topic topic(String name);

    /** The session mode in which an acknowledgement covers one message. */
    int individualAcknowledge();

    /** The wildcard for any number of words. */
    String rest();

    String deadLetterQueue();

    String expiryQueue();

    /** An adapter that has not been started. */
    ResourceAdapter adapter(String url);

    ActivationSpec activation(Destination source, String selector, int maxSessions) throws JMSException, ResourceException;

    /** The properties that point Spring Boot's starter at a broker; none if the provider has no starter. */
    Map<String, Object> springProperties(String url);
}
