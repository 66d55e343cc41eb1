package example;

import jakarta.ejb.EJBException;
import jakarta.ejb.embeddable.EJBContainer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Sends some orders, and runs the beans in an embedded TomEE container until all are handled. */
public class Main {
    private static final List<Integer> AMOUNTS = List.of(40, 2500, 999, 1000);
    private static final CountDownLatch UNFINISHED = new CountDownLatch(AMOUNTS.size());

    public static void main(String[] args) throws InterruptedException {
        Logger.getLogger("").setLevel(Level.WARNING);
        String url = System.getProperty("url", "tcp://localhost:61616");
        try (JMSContext jms = new ActiveMQConnectionFactory(url).createContext()) {
            for (int amount : AMOUNTS) {
                jms.createProducer().setProperty("amount", amount).send(jms.createQueue("orders"), "an order");
            }
        }

        Map<String, String> settings = Map.of(
            "openejb.logger.external", "true",
            "adapter", "new://Resource?type=ActiveMQResourceAdapter",
            "adapter.ServerUrl", url,
            "adapter.BrokerXmlConfig", "", // or TomEE starts a broker of its own
            "beans", "new://Container?type=MESSAGE",
            "beans.ResourceAdapter", "adapter",
            "beans.InstanceLimit", "15");
        try (EJBContainer container = EJBContainer.createEJBContainer(settings)) {
            UNFINISHED.await();
        }
    }

    static void report(String size, Message order) {
        try {
            System.out.println(size + " order of " + order.getIntProperty("amount"));
        } catch (JMSException e) {
            throw new EJBException(e);
        }
        UNFINISHED.countDown();
    }
}
