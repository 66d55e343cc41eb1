package pabal.support;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Tag;

/** Marks tests of what the clients of HornetQ and Artemis do not have. */
@Retention(RetentionPolicy.RUNTIME)
@Tag("not-core")
public @interface NotCore {}
