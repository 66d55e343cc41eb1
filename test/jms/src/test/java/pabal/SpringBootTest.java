package pabal;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static pabal.support.Messages.WORLD_BMP;
import static pabal.support.Messages.body;
import static pabal.support.Messages.deliveryCount;
import static pabal.support.Messages.inNumericOrder;
import static pabal.support.Messages.numbers;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.boot.Banner;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import pabal.support.Await;
import pabal.support.JmsTest;

/** A Spring Boot application whose only broker setting is the URL. */
class SpringBootTest extends JmsTest {
    private static ConfigurableApplicationContext context;
    private JmsTemplate template;
    private Shop shop;

    @EnableAutoConfiguration
    static class Shop {
        final BlockingQueue<String> orders = new LinkedBlockingQueue<>();
        final BlockingQueue<Object> urgent = new LinkedBlockingQueue<>();
        final BlockingQueue<Integer> attempts = new LinkedBlockingQueue<>();

        @JmsListener(destination = "${shop}.orders", selector = "urgent IS NULL", concurrency = "4-4")
        void order(String order) {
            orders.add(order);
        }

        @JmsListener(destination = "${shop}.orders", selector = "urgent = TRUE")
        void urgentOrder(Map<String, Object> order) {
            urgent.add(order);
        }

        @JmsListener(destination = "${shop}.quotes")
        String quote(String item) {
            return item + ": ₩1000";
        }

        @JmsListener(destination = "${shop}.payments")
        void pay(Message payment) throws JMSException {
            attempts.add(deliveryCount(payment));
            if (!payment.getJMSRedelivered()) {
                throw new IllegalStateException("the bank is away");
            }
        }
    }

    @BeforeEach
    void startApplication() {
        if (context == null) {
            Map<String, Object> starter = PROVIDER.springProperties(broker.url());
            context = new SpringApplicationBuilder(Shop.class).bannerMode(Banner.Mode.OFF)
                .properties(starter).properties("shop=" + name)
                .initializers(application -> {
                    if (starter.isEmpty()) {
                        application.getBeanFactory().registerSingleton("factory", PROVIDER.factory(broker.url(), List.of()));
                    }
                })
                .run();
        }
        template = context.getBean(JmsTemplate.class);
        shop = context.getBean(Shop.class);
    }

    @AfterAll
    static void stopApplication() {
        context.close();
    }

    private static String destination(String suffix) {
        return context.getEnvironment().getProperty("shop") + "." + suffix;
    }

    @Test
    void concurrentListenersHandleEachOrderOnce() throws Exception {
        numbers(0, 200).forEach(n -> template.convertAndSend(destination("orders"), n));
        Await.until("all orders are handled", () -> shop.orders.size() >= 200);
        assertEquals(numbers(0, 200), inNumericOrder(List.copyOf(shop.orders)));
    }

    @Test
    void selectorPicksTheListener() throws Exception {
        Map<String, Object> order = Map.of("item", WORLD_BMP, "quantity", 2);
        template.convertAndSend(destination("orders"), order, message -> {
            message.setBooleanProperty("urgent", true);
            return message;
        });
        assertEquals(order, Await.next(shop.urgent));
    }

    @Test
    void listenerRepliesThroughATemporaryQueue() throws Exception {
        Message reply = template.sendAndReceive(destination("quotes"), session -> session.createTextMessage("김"));
        assertEquals("김: ₩1000", body(reply));
    }

    @Test
    void failedListenerIsCalledAgain() throws Exception {
        template.convertAndSend(destination("payments"), "a");
        assertEquals(1, Await.next(shop.attempts));
        assertEquals(2, Await.next(shop.attempts));
    }
}
