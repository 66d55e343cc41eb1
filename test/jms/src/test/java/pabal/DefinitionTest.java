package pabal;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static pabal.support.Messages.expect;

import jakarta.jms.MessageConsumer;
import java.util.List;
import org.junit.jupiter.api.Test;
import pabal.support.JmsTest;
import pabal.support.PabalOnly;

/** What the configuration file declares before any client connects. */
@PabalOnly
class DefinitionTest extends JmsTest {
    @Test
    void declaredSubscriptionCollectsBeforeItsClientFirstConnects() throws Exception {
        useOwnBroker("""
            [[subscription]]
            client_id = "billing"
            name = "invoices"
            topic = "NAME"
            selector = "n >= 2"
            """);
        fill(topic, 4);
        crash();

        MessageConsumer subscriber = session(clientId("billing")).createDurableSubscriber(topic, "invoices", "n >= 2", false);
        expect(subscriber, "2", "3");
        expectNoMore(subscriber, topic, "n", 2);
    }

    @Test
    void queueWithASelectorTakesOnlyMatches() throws Exception {
        useOwnBroker("""
            [[queue]]
            name = "NAME"
            selector = "n = 1"
            """);
        fill(queue, 3);
        assertEquals(List.of("1"), browse(queue));
    }

    @Test
    void bindingWithASelectorFeedsAQueueFromATopic() throws Exception {
        useOwnBroker("""
            [[queue]]
            name = "NAME"

            [[binding]]
            exchange = "amq.topic"
            queue = "NAME"
            key = "NAME.#"
            selector = "n <> 1"
            """);
        fill(topic("paid"), 3);
        expectQueue(queue, "0", "2");
    }
}
