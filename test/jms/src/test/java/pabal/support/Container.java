package pabal.support;

import static javax.transaction.xa.XAResource.TMENDRSCAN;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;

import com.arjuna.ats.arjuna.common.ObjectStoreEnvironmentBean;
import com.arjuna.ats.arjuna.common.arjPropertyManager;
import com.arjuna.ats.arjuna.common.recoveryPropertyManager;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.jta.common.jtaPropertyManager;
import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import com.arjuna.common.internal.util.propertyservice.BeanPopulator;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.resource.ResourceException;
import jakarta.resource.spi.BootstrapContext;
import jakarta.resource.spi.endpoint.MessageEndpoint;
import jakarta.resource.spi.endpoint.MessageEndpointFactory;
import jakarta.resource.spi.work.Work;
import jakarta.resource.spi.work.WorkManager;
import jakarta.transaction.Status;
import jakarta.transaction.SystemException;
import jakarta.transaction.Transaction;
import jakarta.transaction.TransactionManager;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ra.ActiveMQActivationSpec;
import org.apache.activemq.ra.ActiveMQResourceAdapter;

/**
 * The part of an application server that runs message-driven beans: ActiveMQ's resource adapter delivers, and
 * Narayana runs each delivery in an XA transaction and recovers those left in doubt.
 */
public final class Container implements AutoCloseable {
    private static final TransactionManager TRANSACTIONS = startNarayana();

    private final ActiveMQResourceAdapter adapter = new ActiveMQResourceAdapter();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final XAResourceRecoveryHelper recovery = new XAResourceRecoveryHelper() {
        @Override
        public boolean initialise(String unused) {
            return true;
        }

        @Override
        public XAResource[] getXAResources() throws ResourceException {
            return adapter.getXAResources(null);
        }
    };

    /** Handles one message. An exception rolls the transaction back. */
    public interface Bean {
        void onMessage(Message message, Transaction transaction) throws Exception;
    }

    public Container(String url) throws ResourceException {
        WorkManager workManager = implement(WorkManager.class, "scheduleWork", arguments -> threads.submit((Work) arguments[0]));
        adapter.setServerUrl(url);
        adapter.setInitialRedeliveryDelay(0L);
        adapter.start(implement(BootstrapContext.class, "getWorkManager", arguments -> workManager));
        XARecoveryModule.getRegisteredXARecoveryModule().addXAResourceRecoveryHelper(recovery);
    }

    public void deploy(Queue source, String selector, int maxSessions, Bean bean) throws Exception {
        ActiveMQActivationSpec spec = new ActiveMQActivationSpec();
        spec.setResourceAdapter(adapter);
        spec.setDestinationType(Queue.class.getName());
        spec.setDestination(source.getQueueName());
        spec.setMessageSelector(selector);
        spec.setMaxSessions(Integer.toString(maxSessions));
        spec.validate();
        adapter.endpointActivation(new Endpoints(bean), spec);
    }

    /** The branches that the broker holds prepared. */
    public List<Xid> inDoubt() throws Exception {
        return List.of(recovery.getXAResources()[0].recover(TMSTARTRSCAN | TMENDRSCAN));
    }

    /** Runs one pass of Narayana's recovery. */
    public void recover() {
        RecoveryManager.manager().scan();
    }

    @Override
    public void close() {
        adapter.stop();
        threads.shutdownNow();
        XARecoveryModule.getRegisteredXARecoveryModule().removeXAResourceRecoveryHelper(recovery);
    }

    private record Endpoints(Bean bean) implements MessageEndpointFactory {
        @Override
        public MessageEndpoint createEndpoint(XAResource resource) {
            return new Endpoint(bean, resource);
        }

        @Override
        public boolean isDeliveryTransacted(Method method) {
            return true;
        }

        @Override
        public MessageEndpoint createEndpoint(XAResource resource, long timeout) {
            return createEndpoint(resource);
        }

        @Override
        public String getActivationName() {
            return bean.toString();
        }

        @Override
        public Class<?> getEndpointClass() {
            return Endpoint.class;
        }
    }

    private record Endpoint(Bean bean, XAResource resource) implements MessageEndpoint, MessageListener {
        @Override
        public void beforeDelivery(Method method) throws ResourceException {
            try {
                TRANSACTIONS.begin();
                TRANSACTIONS.getTransaction().enlistResource(resource);
            } catch (Exception failure) {
                throw new ResourceException(failure);
            }
        }

        @Override
        public void onMessage(Message message) {
            try {
                deliver(message);
            } catch (SystemException failure) {
                throw new IllegalStateException(failure);
            }
        }

        private void deliver(Message message) throws SystemException {
            try {
                bean.onMessage(message, TRANSACTIONS.getTransaction());
            } catch (Exception failure) {
                TRANSACTIONS.setRollbackOnly();
            }
        }

        @Override
        public void afterDelivery() throws ResourceException {
            try {
                if (TRANSACTIONS.getStatus() == Status.STATUS_ACTIVE) {
                    TRANSACTIONS.commit();
                } else {
                    TRANSACTIONS.rollback();
                }
            } catch (Exception failure) {
                throw new ResourceException(failure);
            }
        }

        @Override
        public void release() {}
    }

    /** Implements the one method of a wide interface that the adapter calls. */
    private static <T> T implement(Class<T> type, String name, Function<Object[], Object> body) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (self, method, arguments) -> {
            if (!method.getName().equals(name)) {
                throw new UnsupportedOperationException(method.toString());
            }
            return body.apply(arguments);
        }));
    }

    private static TransactionManager startNarayana() {
        String log = Path.of("narayana", UUID.randomUUID().toString()).toString();
        BeanPopulator.getDefaultInstance(ObjectStoreEnvironmentBean.class).setObjectStoreDir(log);
        for (String store : List.of("communicationStore", "stateStore")) {
            BeanPopulator.getNamedInstance(ObjectStoreEnvironmentBean.class, store).setObjectStoreDir(log);
        }
        arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryListener(false);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryBackoffPeriod(1);
        jtaPropertyManager.getJTAEnvironmentBean().setOrphanSafetyInterval(0);
        RecoveryManager.manager(RecoveryManager.DIRECT_MANAGEMENT);
        return com.arjuna.ats.jta.TransactionManager.transactionManager();
    }
}
