package pabal.support;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** Marks tests of what only ActiveMQ's client does or has. */
@Retention(RetentionPolicy.RUNTIME)
@NotCore
@NotAmqp
public @interface OpenWireOnly {}
