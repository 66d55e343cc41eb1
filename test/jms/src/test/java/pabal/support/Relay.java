package pabal.support;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** A TCP relay in front of a broker, for the failures of a network. A fault affects only connections already made. */
public final class Relay implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 16, InetAddress.getLoopbackAddress());
    private final List<Link> links = new CopyOnWriteArrayList<>();

    public Relay(Broker broker) throws IOException {
        inBackground(() -> {
            while (true) {
                link(listener.accept(), broker);
            }
        });
    }

    private void link(Socket client, Broker broker) throws IOException {
        try {
            Link link = new Link(client, new Socket(InetAddress.getLoopbackAddress(), broker.port()));
            links.add(link);
            link.start();
        } catch (IOException brokerIsDown) {
            client.close();
        }
    }

    public String url() {
        return "tcp://127.0.0.1:" + listener.getLocalPort();
    }

    /** Discards what the broker sends from now on. */
    public void loseReplies() {
        links.forEach(link -> link.losingReplies = true);
    }

    /** Closes the clients' sockets. To the broker the connections still look alive. */
    public void cutClients() throws IOException {
        for (Link link : links) {
            link.client.close();
        }
    }

    /** Closes both ends, as when the client's process dies. */
    public void cut() throws IOException {
        for (Link link : links) {
            link.broker.close();
            link.client.close();
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        cut();
    }

    private static final class Link {
        final Socket client;
        final Socket broker;
        volatile boolean losingReplies;

        Link(Socket client, Socket broker) {
            this.client = client;
            this.broker = broker;
        }

        void start() throws IOException {
            client.setTcpNoDelay(true);
            broker.setTcpNoDelay(true);
            inBackground(() -> client.getInputStream().transferTo(broker.getOutputStream()));
            inBackground(this::forwardReplies);
        }

        private void forwardReplies() throws IOException {
            byte[] buffer = new byte[8192];
            try (client) {
                for (int n; (n = broker.getInputStream().read(buffer)) >= 0; ) {
                    if (!losingReplies) {
                        client.getOutputStream().write(buffer, 0, n);
                    }
                }
            }
        }
    }

    private interface Transfer {
        void run() throws IOException;
    }

    private static void inBackground(Transfer transfer) {
        Thread thread = new Thread(() -> {
            try {
                transfer.run();
            } catch (IOException closed) {
                // Closing its socket is how a transfer is ended.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }
}
