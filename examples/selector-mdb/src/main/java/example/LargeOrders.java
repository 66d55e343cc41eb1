package example;

import jakarta.ejb.ActivationConfigProperty;
import jakarta.ejb.MessageDriven;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;

/** Takes the large orders, one at a time and so in sequence. */
@MessageDriven(activationConfig = {
    @ActivationConfigProperty(propertyName = "destination", propertyValue = "orders"),
    @ActivationConfigProperty(propertyName = "messageSelector", propertyValue = "amount >= 1000"),
    @ActivationConfigProperty(propertyName = "maxSessions", propertyValue = "1"),
})
public class LargeOrders implements MessageListener {
    @Override
    public void onMessage(Message order) {
        Main.report("large", order);
    }
}
