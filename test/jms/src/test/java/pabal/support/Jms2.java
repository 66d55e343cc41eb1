package pabal.support;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Tag;

/** Marks tests that need all of JMS 2.0, which the clients of ActiveMQ and HornetQ 2.3 lack. */
@Retention(RetentionPolicy.RUNTIME)
@Tag("jms2")
public @interface Jms2 {}
