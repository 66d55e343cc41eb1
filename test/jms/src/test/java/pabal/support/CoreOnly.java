package pabal.support;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Tag;

/** Marks tests of what only the clients of HornetQ and Artemis do or have. */
@Retention(RetentionPolicy.RUNTIME)
@Tag("core")
public @interface CoreOnly {}
