package pabal.support;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Tag;

/** Marks tests of what only ActiveMQ's client does or has. */
@Retention(RetentionPolicy.RUNTIME)
@Tag("openwire")
public @interface OpenWireOnly {}
