<!-- The tests kill brokers and cut sockets, and the clients' warnings would bury the results. -Dclient.log=WARN shows them. -->
<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d{HH:mm:ss.SSS} %level %logger{0}: %msg%n</pattern></encoder>
  </appender>
  <root level="${client.log:-OFF}"><appender-ref ref="console"/></root>
</configuration>
