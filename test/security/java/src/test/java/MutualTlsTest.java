import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.rabbitmq.client.DefaultSaslConfig;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.File;
import java.security.KeyStore;
import java.util.List;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class MutualTlsTest {
    /** Each is named for the type of its stores. */
    static final List<String> LISTENERS = List.of("PKCS12", "JKS");

    @ParameterizedTest
    @EnumSource
    void aCertificateIsTheLogin(Provider provider) throws Exception {
        for (String listener : LISTENERS) {
            try (Connection c = provider.secure(listener, "client.PKCS12").createConnection()) {
                c.start();
                Session s = c.createSession(false, Session.AUTO_ACKNOWLEDGE);
                Queue queue = s.createQueue(PermissionTest.fresh());
                s.createProducer(queue).send(s.createTextMessage("sealed"));
                assertEquals("sealed", s.createConsumer(queue).receive(30_000).getBody(String.class));
                PermissionTest.expect(listener, "refused for user 'billing'", () -> s.createConsumer(s.createQueue("other")));
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void aPasswordDoesNotReplaceATrustedCertificate(Provider provider) {
        assertThrows(JMSException.class, () -> provider.secure("JKS", "authority-key.PKCS12").createConnection("right", "right's").start());
    }

    @Test
    void rabbitMqsClientUsesExternal() throws Exception {
        char[] password = Provider.STORE_PASSWORD.toCharArray();
        KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
        keys.init(KeyStore.getInstance(new File(Provider.store("client.PKCS12")), password), password);
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(KeyStore.getInstance(new File(Provider.store("authority.PKCS12")), password));
        SSLContext context = SSLContext.getInstance("TLSv1.2");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);

        for (String listener : LISTENERS) {
            var factory = new com.rabbitmq.client.ConnectionFactory();
            factory.setUri("amqp://" + Provider.listener(listener));
            factory.useSslProtocol(context);
            factory.enableHostnameVerification();
            factory.setSaslConfig(DefaultSaslConfig.EXTERNAL);
            try (var c = factory.newConnection()) {
                assertEquals("app.queue", c.createChannel().queueDeclarePassive("app.queue").getQueue());
            }
        }
    }
}
