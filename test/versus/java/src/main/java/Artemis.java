import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;

/**
 * Runs an Artemis broker with a synced NIO journal: {@code Artemis DIRECTORY HOST:PORT}. Like an instance from
 * {@code artemis create}, it reuses ten journal files and has its journal's timer set to the speed of the disk.
 */
public final class Artemis {
    public static void main(String[] args) throws Exception {
        Path directory = Path.of(args[0]);
        var configuration = new ConfigurationImpl();
        configuration.setBrokerInstance(directory.toFile());
        configuration.setSecurityEnabled(false)
            .setJournalType(JournalType.NIO)
            .setJournalPoolFiles(10)
            .setJournalBufferTimeout_NIO(nanosPerSync(directory))
            .setMaxDiskUsage(-1)
            .addAcceptorConfiguration("core", "tcp://" + args[1]);
        new EmbeddedActiveMQ().setConfiguration(configuration).start();
        Thread.currentThread().join();
    }

    private static int nanosPerSync(Path directory) throws IOException {
        final int blocks = 250;
        final int blockBytes = 4096;
        try (FileChannel file = FileChannel.open(directory.resolve("probe"), CREATE_NEW, WRITE, DELETE_ON_CLOSE)) {
            file.write(ByteBuffer.allocate(blocks * blockBytes));
            file.force(true);
            long start = System.nanoTime();
            for (long block = 0; block < blocks; block++) {
                file.write(ByteBuffer.allocate(blockBytes), block * blockBytes);
                file.force(false);
            }
            return (int) ((System.nanoTime() - start) / blocks);
        }
    }
}
