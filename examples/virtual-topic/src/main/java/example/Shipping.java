package example;

import java.util.concurrent.CountDownLatch;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.stereotype.Service;

/** The consumer group "shipping". Its queue collects orders while the service is down. */
@Service
record Shipping(CountDownLatch unfinished) {
    @JmsListener(destination = "Consumer.shipping.VirtualTopic.Orders")
    void onOrder(String order) {
        System.out.println("shipping packed " + order);
        unfinished.countDown();
    }
}
