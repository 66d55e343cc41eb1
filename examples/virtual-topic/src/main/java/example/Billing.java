package example;

import java.util.concurrent.CountDownLatch;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.stereotype.Service;

/** The consumer group "billing". Its two listeners share the orders, as two instances of the service would. */
@Service
record Billing(CountDownLatch unfinished) {
    @JmsListener(destination = "Consumer.billing.VirtualTopic.Orders", concurrency = "2-2")
    void onOrder(String order) {
        System.out.println("billing charged " + order);
        unfinished.countDown();
    }
}
