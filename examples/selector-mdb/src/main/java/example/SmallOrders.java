package example;

import jakarta.ejb.ActivationConfigProperty;
import jakarta.ejb.MessageDriven;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;

/** Takes the small orders, up to 15 at once. */
@MessageDriven(activationConfig = {
    @ActivationConfigProperty(propertyName = "destination", propertyValue = "orders"),
    @ActivationConfigProperty(propertyName = "messageSelector", propertyValue = "amount < 1000"),
    @ActivationConfigProperty(propertyName = "maxSessions", propertyValue = "15"),
})
public class SmallOrders implements MessageListener {
    @Override
    public void onMessage(Message order) {
        Main.report("small", order);
    }
}
