import jakarta.jms.ConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/** The JMS client of each protocol that has one. */
enum Provider {
    OPENWIRE, CORE, AMQP_1_0;

    static final String STORE_PASSWORD = "changeit";

    /** Returns HOST:PORT. */
    static String listener(String name) {
        return System.getenv("LISTENER_" + name);
    }

    static String store(String name) {
        return System.getenv("STORES") + "/" + name;
    }

    ConnectionFactory plain(String listener) {
        String address = listener(listener);
        return switch (this) {
            case OPENWIRE -> new org.apache.activemq.ActiveMQConnectionFactory("tcp://" + address);
            case CORE -> new org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory("tcp://" + address);
            case AMQP_1_0 -> new JmsConnectionFactory("amqp://" + address);
        };
    }

    ConnectionFactory secure(String listener, String keyStore) throws Exception {
        String address = listener(listener), keys = store(keyStore), trusted = store("authority.PKCS12");
        return switch (this) {
            case OPENWIRE -> {
                var factory = new org.apache.activemq.ActiveMQSslConnectionFactory("ssl://" + address);
                factory.setKeyStore(keys);
                factory.setKeyStorePassword(STORE_PASSWORD);
                factory.setTrustStore(trusted);
                factory.setTrustStorePassword(STORE_PASSWORD);
                yield factory;
            }
            case CORE -> new org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory(
                ("tcp://%s?sslEnabled=true&keyStorePath=%s&trustStorePath=%s&keyStorePassword=%4$s&trustStorePassword=%4$s"
                    + "&callTimeout=5000").formatted(address, keys, trusted, STORE_PASSWORD));
            case AMQP_1_0 -> new JmsConnectionFactory(
                ("amqps://%s?transport.keyStoreLocation=%s&transport.trustStoreLocation=%s"
                    + "&transport.keyStorePassword=%4$s&transport.trustStorePassword=%4$s")
                    .formatted(address, keys, trusted, STORE_PASSWORD));
        };
    }
}
