package pabal.support;

import static javax.transaction.xa.XAResource.TMENDRSCAN;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;

import com.arjuna.ats.arjuna.common.ObjectStoreEnvironmentBean;
import com.arjuna.ats.arjuna.common.arjPropertyManager;
import com.arjuna.ats.arjuna.common.recoveryPropertyManager;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.internal.jta.transaction.arjunacore.TransactionSynchronizationRegistryImple;
import com.arjuna.ats.jta.common.jtaPropertyManager;
import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import com.arjuna.common.internal.util.propertyservice.BeanPopulator;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.XAConnection;
import jakarta.resource.ResourceException;
import jakarta.resource.spi.ActivationSpec;
import jakarta.resource.spi.BootstrapContext;
import jakarta.resource.spi.ResourceAdapter;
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
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/**
 * The part of an application server that runs message-driven beans: the provider's resource adapter delivers, and
 * Narayana runs each delivery in an XA transaction and recovers those left in doubt.
 */
public final class Container implements AutoCloseable {
    private static final TransactionManager TRANSACTIONS = startNarayana();

    private final String url;
    private final ResourceAdapter adapter;
    private final List<Runnable> undeploy = new ArrayList<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();

    /** Handles one message. An exception rolls the transaction back. */
    public interface Bean {
        void onMessage(Message message, Transaction transaction) throws Exception;
    }

    public Container(String url) throws ResourceException {
        this(url, Provider.CURRENT.adapter(url));
    }

    public Container(String url, ResourceAdapter adapter) throws ResourceException {
        this.url = url;
        this.adapter = adapter;
        WorkManager workManager = implement(WorkManager.class, Map.of("scheduleWork", arguments -> threads.submit((Work) arguments[0])));
        adapter.start(implement(BootstrapContext.class, Map.of(
            "getWorkManager", arguments -> workManager,
            "getTransactionSynchronizationRegistry", arguments -> new TransactionSynchronizationRegistryImple())));
    }

    public void deploy(Destination source, String selector, int maxSessions, Bean bean) throws Exception {
        deploy(Provider.CURRENT.activation(source, selector, maxSessions), bean);
    }

    public void deploy(ActivationSpec spec, Bean bean) throws Exception {
        spec.setResourceAdapter(adapter);
        spec.validate();
        Endpoints endpoints = new Endpoints(bean);
        adapter.endpointActivation(endpoints, spec);
        undeploy.add(() -> adapter.endpointDeactivation(endpoints, spec));
    }

    /** The branches that the broker holds prepared. */
    public List<Xid> inDoubt() throws Exception {
        try (XAConnection connection = recoveryConnection()) {
            return List.of(connection.createXASession().getXAResource().recover(TMSTARTRSCAN | TMENDRSCAN));
        }
    }

    /** Runs one pass of Narayana's recovery, on a connection of its own as in an application server. */
    public void recover() throws Exception {
        try (XAConnection connection = recoveryConnection()) {
            XAResource[] resources = {connection.createXASession().getXAResource()};
            XAResourceRecoveryHelper helper = new XAResourceRecoveryHelper() {
                @Override
                public boolean initialise(String unused) {
                    return true;
                }

                @Override
                public XAResource[] getXAResources() {
                    return resources;
                }
            };
            XARecoveryModule.getRegisteredXARecoveryModule().addXAResourceRecoveryHelper(helper);
            RecoveryManager.manager().scan();
            XARecoveryModule.getRegisteredXARecoveryModule().removeXAResourceRecoveryHelper(helper);
        }
    }

    private XAConnection recoveryConnection() throws JMSException {
        return Provider.CURRENT.xaFactory(url, List.of()).createXAConnection();
    }

    @Override
    public void close() {
        undeploy.forEach(Runnable::run);
        undeploy.clear();
        adapter.stop();
        threads.shutdownNow();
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

    /** Implements the few methods of a wide interface that an adapter calls. */
    private static <T> T implement(Class<T> type, Map<String, Function<Object[], Object>> methods) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (self, method, arguments) -> {
            if (!methods.containsKey(method.getName())) {
                throw new UnsupportedOperationException(method.toString());
            }
            return methods.get(method.getName()).apply(arguments);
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
