package pabal.support;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Tag;

/** Marks tests that are not for ActiveMQ's client. */
@Retention(RetentionPolicy.RUNTIME)
@Tag("not-openwire")
public @interface NotOpenWire {}
