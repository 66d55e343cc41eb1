package pabal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static javax.transaction.xa.XAResource.TMENDRSCAN;
import static javax.transaction.xa.XAResource.TMJOIN;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMRESUME;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.TMSUSPEND;
import static javax.transaction.xa.XAResource.XA_OK;
import static javax.transaction.xa.XAResource.XA_RDONLY;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static pabal.support.Messages.expect;
import static pabal.support.Messages.text;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.List;
import java.util.stream.Stream;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import pabal.support.CoreOnly;
import pabal.support.JmsTest;
import pabal.support.NotAmqp;
import pabal.support.OpenWireOnly;
import pabal.support.PabalOnly;

/** XA branches, driven by hand as a transaction manager would. */
@NotAmqp
class XaTest extends JmsTest {
    private final Xid xid = xid("first");
    private final Queue done = queue("done");

    /** An XA session on a connection of its own. */
    private final class Participant {
        final XAConnection connection;
        final XASession session;
        final XAResource resource;

        Participant() throws JMSException {
            connection = closeLater(PROVIDER.xaFactory(broker.url(), List.of(REDELIVER_AT_ONCE.split("&"))).createXAConnection());
            connection.start();
            session = connection.createXASession();
            resource = session.getXAResource();
        }

        void send(String body) throws JMSException {
            session.createProducer(done).send(text(body));
        }

        /** Takes "order" from the queue and sends "receipt" in one branch, which it ends. */
        Participant work() throws Exception {
            XaTest.this.send(queue, "order");
            resource.start(xid, TMNOFLAGS);
            try (MessageConsumer consumer = session.createConsumer(queue)) {
                expect(consumer, "order");
            }
            send("receipt");
            resource.end(xid, TMSUCCESS);
            return this;
        }

        Participant prepare() throws XAException {
            assertEquals(XA_OK, resource.prepare(xid));
            return this;
        }

        boolean recovers(Xid branch) throws XAException {
            return Stream.of(resource.recover(TMSTARTRSCAN | TMENDRSCAN)).map(XATransactionId::new).anyMatch(branch::equals);
        }
    }

    @Test
    void twoPhaseCommit() throws Exception {
        Participant participant = new Participant().work().prepare();
        expectQueue(done);
        participant.resource.commit(xid, false);
        expectCommitted();
    }

    @Test
    void onePhaseCommit() throws Exception {
        new Participant().work().resource.commit(xid, true);
        expectCommitted();
    }

    @Test
    void rollbackBeforePrepare() throws Exception {
        new Participant().work().resource.rollback(xid);
        expectRolledBack();
    }

    @Test
    void rollbackAfterPrepare() throws Exception {
        new Participant().work().prepare().resource.rollback(xid);
        expectRolledBack();
    }

    @Test
    void unpreparedBranchEndsWithItsConnection() throws Exception {
        new Participant().work().connection.close();
        expectRolledBack();
    }

    @Test
    void branchWithoutWorkIsReadOnly() throws Exception {
        Participant participant = new Participant();
        participant.resource.start(xid, TMNOFLAGS);
        participant.resource.end(xid, TMSUCCESS);
        assertEquals(XA_RDONLY, participant.resource.prepare(xid));
        assertFalse(participant.recovers(xid));
    }

    @Test
    void secondConnectionJoinsABranch() throws Exception {
        Participant first = new Participant().work();
        Participant second = new Participant();
        // HornetQ's client takes each connection for a resource manager of its own.
        assertEquals(!System.getProperty("provider").equals("HornetQ"), first.resource.isSameRM(second.resource));
        second.resource.start(xid, TMJOIN);
        second.send("joined");
        second.resource.end(xid, TMSUCCESS);

        first.prepare().resource.commit(xid, false);
        expectQueue(done, "receipt", "joined");
    }

    @Test
    void suspendedBranchResumesAfterAnother() throws Exception {
        Participant participant = new Participant();
        XAResource resource = participant.resource;
        Xid inner = xid("inner");
        resource.start(xid, TMNOFLAGS);
        participant.send("before");
        resource.end(xid, TMSUSPEND);

        resource.start(inner, TMNOFLAGS);
        participant.send("inner");
        resource.end(inner, TMSUCCESS);
        resource.commit(inner, true);

        resource.start(xid, TMRESUME);
        participant.send("after");
        resource.end(xid, TMSUCCESS);
        resource.commit(xid, true);
        expectQueue(done, "inner", "before", "after");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void preparedBranchOutlivesItsConnection(boolean commit) throws Exception {
        new Participant().work().prepare().connection.close();
        recoverAndFinish(commit);
        expectOutcome(commit);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @PabalOnly
    void preparedBranchOutlivesCrashes(boolean commit) throws Exception {
        useOwnBroker("");
        new Participant().work().prepare();
        crash();
        crash();
        recoverAndFinish(commit);
        expectOutcome(commit);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @PabalOnly
    void outcomeOutlivesACrash(boolean commit) throws Exception {
        useOwnBroker("");
        finish(new Participant().work().prepare(), commit);
        crash();
        assertFalse(new Participant().recovers(xid));
        expectOutcome(commit);
    }

    @Test
    @PabalOnly
    void resourceManagerKeepsItsIdentityAndSharesItWithNoOther() throws Exception {
        XAResource other = new Participant().resource;
        useOwnBroker("");
        String identity = activeMq().getResourceManagerId();
        crash();
        assertEquals(identity, activeMq().getResourceManagerId());
        assertFalse(new Participant().resource.isSameRM(other));
    }

    /** The broker's clock is the subject here, so the wait is real. */
    @Test
    @Tag("long")
    @Timeout(1100)
    void transactionMayUseItsTimeoutOf960Seconds() throws Exception {
        Participant participant = new Participant();
        send(queue, "order");
        participant.resource.setTransactionTimeout(960);
        participant.resource.start(xid, TMNOFLAGS);
        MessageConsumer consumer = participant.session.createConsumer(queue);
        expect(consumer, "order");
        participant.send("receipt");
        assertNull(consumer.receive(950_000));
        consumer.close();
        participant.resource.end(xid, TMSUCCESS);

        participant.prepare().resource.commit(xid, false);
        expectCommitted();
    }

    @Test
    @CoreOnly
    void branchThatOutlastsItsTimeoutIsRolledBack() throws Exception {
        Participant participant = new Participant();
        assertTrue(participant.resource.setTransactionTimeout(2));
        assertEquals(2, participant.resource.getTransactionTimeout());
        participant.work();
        expectRolledBack();
        assertThrows(XAException.class, participant::prepare);
    }

    /** The client's cumulative acknowledgement would consume what the rollback had left with its consumer. */
    @Test
    @CoreOnly
    void rollbackFromAnotherConnectionRedelivers() throws Exception {
        Participant participant = new Participant();
        send(queue, "order");
        MessageConsumer consumer = participant.session.createConsumer(queue);
        participant.resource.start(xid, TMNOFLAGS);
        expect(consumer, "order");
        participant.resource.end(xid, TMSUCCESS);
        expectError(XAException.XAER_DUPID, () -> new Participant().resource.start(xid, TMNOFLAGS));
        new Participant().resource.rollback(xid);
        assertTrue(expect(consumer, "order").getJMSRedelivered());
    }

    @Test
    @OpenWireOnly
    void forgottenBranchIsNotRecovered() throws Exception {
        new Participant().work().prepare().connection.close();
        Participant recovery = new Participant();
        recovery.resource.forget(xid);
        assertFalse(recovery.recovers(xid));
        expectQueue(done);
    }

    @Test
    @PabalOnly
    void unknownBranchIsNota() throws Exception {
        XAResource resource = new Participant().resource;
        expectError(XAException.XAER_NOTA, () -> resource.prepare(xid));
        expectError(XAException.XAER_NOTA, () -> resource.commit(xid, false));
        expectError(XAException.XAER_NOTA, () -> resource.rollback(xid));
    }

    @Test
    void secondPhaseWithoutTheFirstIsAProtocolError() throws Exception {
        XAResource resource = new Participant().work().resource;
        expectError(XAException.XAER_PROTO, () -> resource.commit(xid, false));
    }

    private void recoverAndFinish(boolean commit) throws Exception {
        Participant recovery = new Participant();
        assertTrue(recovery.recovers(xid));
        expectQueue(queue);
        expectQueue(done);
        finish(recovery, commit);
        assertFalse(recovery.recovers(xid));
    }

    private void finish(Participant participant, boolean commit) throws XAException {
        if (commit) {
            participant.resource.commit(xid, false);
        } else {
            participant.resource.rollback(xid);
        }
    }

    private void expectOutcome(boolean committed) throws JMSException {
        if (committed) {
            expectCommitted();
        } else {
            expectRolledBack();
        }
    }

    private void expectCommitted() throws JMSException {
        expectQueue(queue);
        expectQueue(done, "receipt");
    }

    private void expectRolledBack() throws JMSException {
        expectQueue(queue, "order");
        expectQueue(done);
    }

    private static void expectError(int code, Executable call) {
        assertEquals(code, assertThrows(XAException.class, call).errorCode);
    }

    private Xid xid(String branch) {
        XATransactionId id = new XATransactionId();
        id.setFormatId(0x5042);
        id.setGlobalTransactionId(name.getBytes(UTF_8));
        id.setBranchQualifier(branch.getBytes(UTF_8));
        return id;
    }
}
