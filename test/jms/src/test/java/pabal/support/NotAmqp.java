package pabal.support;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Tag;

/** Marks tests of what Qpid JMS does not have, such as XA. */
@Retention(RetentionPolicy.RUNTIME)
@Tag("not-amqp")
public @interface NotAmqp {}
