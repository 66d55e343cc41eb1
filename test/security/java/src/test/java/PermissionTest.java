import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class PermissionTest {
    interface Operation {
        void run(Session s) throws JMSException;
    }

    /** The refusal is null for none, and empty for one whose words the client keeps to itself. */
    record Caller(String name, String listener, String user, String password, String refusal) {}

    static final List<Caller> CALLERS = List.of(
        new Caller("anonymous", "closed", null, null, ""),
        new Caller("wrong user", "closed", "wrong", "wrong's", "refused for user 'wrong'"),
        new Caller("right user", "closed", "right", "right's", null),
        new Caller("anonymous where that is allowed", "open", null, null, null));

    static final Map<String, Operation> OPERATIONS = Map.of(
        "send", s -> s.createProducer(s.createQueue("app.queue")).send(s.createMessage()),
        "send to a new queue", s -> s.createProducer(s.createQueue(fresh())).send(s.createMessage()),
        "send by an anonymous producer", s -> s.createProducer(null).send(s.createQueue("app.queue"), s.createMessage()),
        "publish", s -> s.createProducer(s.createTopic("app.topic")).send(s.createMessage()),
        "consume", s -> s.createConsumer(s.createQueue("app.queue")).close(),
        "consume from a new queue", s -> s.createConsumer(s.createQueue(fresh())).close(),
        "browse", s -> s.createBrowser(s.createQueue("app.queue")).getEnumeration().hasMoreElements(),
        "subscribe", s -> s.createConsumer(s.createTopic("app.topic")).close(),
        "subscribe durably, and unsubscribe", s -> {
            s.createDurableSubscriber(s.createTopic("app.topic"), "durable").close();
            s.unsubscribe("durable");
        });

    static String fresh() {
        return "app." + UUID.randomUUID();
    }

    @TestFactory
    List<DynamicTest> eachOperationAsEachCaller() {
        List<DynamicTest> tests = new ArrayList<>();
        for (Provider provider : Provider.values()) {
            for (Caller caller : CALLERS) {
                OPERATIONS.forEach((name, operation) -> {
                    String cell = provider + ": " + name + " as " + caller.name;
                    tests.add(dynamicTest(cell, () -> expect(cell, caller.refusal, () -> run(provider, caller, operation))));
                });
            }
        }
        return tests;
    }

    static void run(Provider provider, Caller caller, Operation operation) throws JMSException {
        try (Connection c = provider.plain(caller.listener).createConnection(caller.user, caller.password)) {
            c.setClientID(UUID.randomUUID().toString());
            c.start();
            operation.run(c.createSession(false, Session.AUTO_ACKNOWLEDGE));
        }
    }

    static void expect(String cell, String refusal, Executable action) {
        if (refusal == null) {
            assertDoesNotThrow(action, cell);
        } else {
            String text = assertThrows(JMSSecurityException.class, action, cell).getMessage();
            assertTrue(text.contains(refusal), cell + ": " + text);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aWrongPasswordIsRefused(Provider provider) {
        expect("login", "", () -> run(provider, new Caller("", "open", "replier", "right's", ""), s -> {}));
    }

    @ParameterizedTest
    @EnumSource
    void requestsAreAnsweredWithoutRulesForReplies(Provider provider) throws JMSException {
        try (Connection asker = provider.plain("closed").createConnection("right", "right's");
                Connection replier = provider.plain("closed").createConnection("replier", "replier's")) {
            asker.start();
            replier.start();
            Session a = asker.createSession(false, Session.AUTO_ACKNOWLEDGE), r = replier.createSession(false, Session.AUTO_ACKNOWLEDGE);
            MessageConsumer requests = r.createConsumer(r.createQueue("app.requests"));
            for (Destination replyTo : List.<Destination>of(a.createTemporaryQueue(), a.createTemporaryTopic())) {
                MessageConsumer replies = a.createConsumer(replyTo);
                Message request = a.createMessage();
                request.setJMSReplyTo(replyTo);
                a.createProducer(a.createQueue("app.requests")).send(request);
                r.createProducer(requests.receive(30_000).getJMSReplyTo()).send(r.createTextMessage("reply"));
                assertEquals("reply", replies.receive(30_000).getBody(String.class));
            }
        }
    }
}
