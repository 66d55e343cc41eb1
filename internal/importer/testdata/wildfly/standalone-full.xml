<server xmlns="urn:jboss:domain:20.0">
  <profile>
    <subsystem xmlns="urn:jboss:domain:messaging-activemq:16.0">
      <server name="default">
        <security enabled="false"/>
        <journal type="NIO" file-size="4194304" pool-files="10"/>
        <address-setting name="jms.queue.#" dead-letter-address="jms.queue.DLQ" max-delivery-attempts="1"
                         redelivery-delay="100" redelivery-multiplier="2"/>
        <http-connector name="http" socket-binding="http" endpoint="http-acceptor"/>
        <http-acceptor name="http-acceptor" http-listener="default"/>
        <replication-primary group-name="a"/>
        <jms-queue name="tasks" entries="queue/tasks java:jboss/exported/jms/queue/tasks" selector="size &lt; 10"/>
        <pooled-connection-factory name="activemq-ra" entries="java:/JmsXA" connectors="http" transaction="xa"/>
      </server>
    </subsystem>
    <subsystem xmlns="urn:jboss:domain:undertow:14.0">
      <server name="default-server"><http-listener name="default" socket-binding="http"/></server>
    </subsystem>
  </profile>
  <interfaces><interface name="public"><any-address/></interface></interfaces>
  <socket-binding-group name="standard" default-interface="public"><socket-binding name="http" port="${jboss.http.port:8080}"/></socket-binding-group>
</server>
