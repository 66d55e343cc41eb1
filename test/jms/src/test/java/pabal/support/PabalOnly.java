package pabal.support;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Tag;

/** Marks tests that cannot be checked against ActiveMQ: they configure or kill the broker, or expect more of it. */
@Retention(RetentionPolicy.RUNTIME)
@Tag("pabal")
public @interface PabalOnly {}
