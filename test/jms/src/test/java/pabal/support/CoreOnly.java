package pabal.support;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** Marks tests of what only the clients of HornetQ and Artemis do or have. */
@Retention(RetentionPolicy.RUNTIME)
@NotOpenWire
@NotAmqp
public @interface CoreOnly {}
