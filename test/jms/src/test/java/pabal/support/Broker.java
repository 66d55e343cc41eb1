package pabal.support;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import org.springframework.util.FileSystemUtils;

/** A {@code pabal serve} process that keeps its port and its data directory across restarts. */
public final class Broker implements AutoCloseable {
    private static Broker shared;

    private final Path directory = Files.createTempDirectory("pabal-jms");
    private final Path config = directory.resolve("pabal.toml");
    private final Path log = Files.createFile(directory.resolve("log"));
    private final int port;
    private volatile Process process;

    private Broker(int port) throws IOException {
        this.port = port;
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
    }

    static Broker launch(String toml) throws Exception {
        Broker broker = new Broker(freePort());
        Files.writeString(broker.config, toml);
        broker.start();
        return broker;
    }

    /** The broker of all tests that neither configure nor kill one; {@code -Dpeer.port} puts another in its place. */
    static synchronized Broker shared() throws Exception {
        if (shared == null) {
            Integer peer = Integer.getInteger("peer.port");
            shared = peer == null ? launch("") : new Broker(peer);
        }
        return shared;
    }

    public int port() {
        return port;
    }

    public String url() {
        return "tcp://127.0.0.1:" + port;
    }

    public String log() throws IOException {
        return Files.readString(log);
    }

    /** Starts the process and returns once it serves clients. */
    public void start() throws Exception {
        String binary = Objects.requireNonNull(System.getProperty("pabal.binary"), "set -Dpabal.binary=PATH");
        process = new ProcessBuilder(binary, "serve",
                "--data", directory.resolve("data").toString(),
                "--listen", "127.0.0.1:" + port,
                "--name", "B" + port, // its own tables, if PABAL_STORE names a database
                "--config", config.toString())
            .redirectErrorStream(true)
            .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()))
            .start();
        Await.until("the broker is healthy", () -> {
            assertTrue(process.isAlive(), "the broker exited:\n" + log());
            return healthy();
        });
    }

    /** Ends the process with SIGKILL. */
    public void kill() {
        process.destroyForcibly().onExit().join();
    }

    /** Replaces the configuration file and returns when SIGHUP has put it in force. */
    public void reload(String toml) throws Exception {
        Files.writeString(config, toml);
        int logged = log().length();
        assertEquals(0, new ProcessBuilder("sh", "-c", "kill -HUP " + process.pid()).start().waitFor());
        Await.until("the file is reloaded", () -> log().indexOf("reloaded", logged) >= 0);
    }

    @Override
    public void close() {
        if (process != null) {
            kill();
        }
        FileSystemUtils.deleteRecursively(directory.toFile());
    }

    private boolean healthy() {
        try {
            var request = (HttpURLConnection) new URL("http://127.0.0.1:" + port + "/healthz").openConnection();
            request.setRequestProperty("Connection", "close");
            return request.getResponseCode() == HttpURLConnection.HTTP_OK;
        } catch (IOException notListening) {
            return false;
        }
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }
}
