package example;

import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.apache.activemq.command.ActiveMQTopic;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/** Publishes each order once, and ends when both services have handled them all. */
@SpringBootApplication
public class Shop {
    private static final List<String> ORDERS = List.of("order 1", "order 2", "order 3");

    @Bean
    CountDownLatch unfinished() {
        return new CountDownLatch(2 * ORDERS.size());
    }

    public static void main(String[] args) throws InterruptedException {
        try (var context = SpringApplication.run(Shop.class, args)) {
            awaitListeners(context.getBean(JmsListenerEndpointRegistry.class));
            JmsTemplate jms = context.getBean(JmsTemplate.class);
            for (String order : ORDERS) {
                jms.convertAndSend(new ActiveMQTopic("VirtualTopic.Orders"), order);
            }
            context.getBean(CountDownLatch.class).await();
        }
    }

    /** A group's queue comes into being with its first listener, and gets no copy of earlier orders. */
    private static void awaitListeners(JmsListenerEndpointRegistry registry) throws InterruptedException {
        for (var container : registry.getListenerContainers()) {
            while (!((DefaultMessageListenerContainer) container).isRegisteredWithDestination()) {
                Thread.sleep(10);
            }
        }
    }
}
