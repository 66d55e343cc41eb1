package pabal.support;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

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
    private final Thread accepting;

    public Relay(Broker broker) throws IOException {
        accepting = inBackground(() -> {
            while (true) {
                link(listener.accept(), broker);
            }
        });
    }

    /** Waits for a broker that is down or dying: a Core client takes its whole call timeout to notice a second failure. */
    private void link(Socket client, Broker broker) throws Exception {
        Await.until("the broker is up", () -> broker.running() || listener.isClosed());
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

    /** The start of what the broker has sent on the first connection, or nothing. */
    public String firstReply() {
        return links.isEmpty() ? "" : links.get(0).firstReply;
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
    public void close() throws IOException, InterruptedException {
        listener.close();
        accepting.join(); // the port stays open for as long as a thread is in accept
        cut();
    }

    private static final class Link {
        final Socket client;
        final Socket broker;
        volatile boolean losingReplies;
        volatile String firstReply = "";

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
                    if (firstReply.isEmpty()) {
                        firstReply = new String(buffer, 0, n, ISO_8859_1);
                    }
                    if (!losingReplies) {
                        client.getOutputStream().write(buffer, 0, n);
                    }
                }
            }
        }
    }

    private interface Transfer {
        void run() throws Exception;
    }

    private static Thread inBackground(Transfer transfer) {
        Thread thread = new Thread(() -> {
            try {
                transfer.run();
            } catch (Exception closed) {
                // Closing its socket is how a transfer is ended.
            }
        });
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
