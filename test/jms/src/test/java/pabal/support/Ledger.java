package pabal.support;

import static javax.transaction.xa.XAResource.XA_OK;

import jakarta.transaction.Transaction;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/** Stands in for a bean's database: a second XA resource, so that each delivery takes both phases. */
public final class Ledger {
    private final List<String> committed = new CopyOnWriteArrayList<>();

    /** Records an order if the transaction commits. */
    public void write(Transaction transaction, String order) throws Exception {
        write(transaction, order, () -> {});
    }

    /** Also runs {@code onPrepare} after the broker, which was enlisted first, has prepared. */
    public void write(Transaction transaction, String order, Runnable onPrepare) throws Exception {
        transaction.enlistResource(new Write(order, onPrepare));
    }

    /** Waits until {@code count} orders are recorded, and returns all that are, in the order of their commits. */
    public List<String> await(int count) throws Exception {
        Await.until(count + " orders are recorded", () -> committed.size() >= count);
        return List.copyOf(committed);
    }

    private final class Write implements XAResource {
        private final String order;
        private final Runnable onPrepare;

        Write(String order, Runnable onPrepare) {
            this.order = order;
            this.onPrepare = onPrepare;
        }

        @Override
        public int prepare(Xid xid) {
            onPrepare.run();
            return XA_OK;
        }

        @Override
        public void commit(Xid xid, boolean onePhase) {
            committed.add(order);
        }

        @Override
        public boolean isSameRM(XAResource other) {
            return other == this;
        }

        @Override
        public Xid[] recover(int flags) {
            return new Xid[0];
        }

        @Override
        public int getTransactionTimeout() {
            return 0;
        }

        @Override
        public boolean setTransactionTimeout(int seconds) {
            return false;
        }

        @Override
        public void start(Xid xid, int flags) {}

        @Override
        public void end(Xid xid, int flags) {}

        @Override
        public void rollback(Xid xid) {}

        @Override
        public void forget(Xid xid) {}
    }
}
