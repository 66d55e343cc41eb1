<?xml version='1.0' encoding='UTF-8'?>
<domain xmlns="urn:jboss:domain:1.5">
  <system-properties><property name="invoices.attempts" value="2"/></system-properties>
  <profiles>
    <profile name="full"><subsystem xmlns="urn:jboss:domain:messaging:1.4"><hornetq-server/></subsystem></profile>
    <profile name="full-ha">
      <subsystem xmlns="urn:jboss:domain:naming:1.4"><remote-naming/></subsystem>
      <subsystem xmlns="urn:jboss:domain:messaging:1.4">
        <hornetq-server>
          <security-enabled>false</security-enabled>
          <journal-type>ASYNCiO</journal-type>
          <journal-file-size>102400</journal-file-size>
          <cluster-password>hunter2-cluster</cluster-password>
          <backup>true</backup>
          <connectors><netty-connector name="netty" socket-binding="messaging"/></connectors>
          <acceptors>
            <netty-acceptor name="netty" socket-binding="messaging"><param key="batch-delay" value="50"/></netty-acceptor>
            <in-vm-acceptor name="in-vm" server-id="0"/>
          </acceptors>
          <diverts>
            <divert name="large">
              <address>jms.queue.orders</address>
              <forwarding-address>jms.queue.large</forwarding-address>
              <filter string="amount &gt; 100"/>
              <exclusive>true</exclusive>
            </divert>
            <divert name="spy">
              <address>jms.queue.orders</address>
              <forwarding-address>jms.queue.seen</forwarding-address>
            </divert>
          </diverts>
          <address-settings>
            <address-setting match="#">
              <dead-letter-address>jms.queue.DLQ</dead-letter-address>
              <max-size-bytes>2048</max-size-bytes>
              <address-full-policy>FAIL</address-full-policy>
            </address-setting>
            <address-setting match="jms.queue.invoices">
              <max-delivery-attempts>${invoices.attempts:5}</max-delivery-attempts>
              <redelivery-delay>${invoices.delay:300}</redelivery-delay>
              <address-full-policy>PAGE</address-full-policy>
            </address-setting>
            <address-setting match="jms.queue.offers.#">
              <expiry-address>jms.queue.ExpiryQueue</expiry-address>
              <expiry-delay>50</expiry-delay>
              <slow-consumer-threshold>${no.default}</slow-consumer-threshold>
            </address-setting>
          </address-settings>
          <jms-connection-factories>
            <connection-factory name="RemoteConnectionFactory">
              <connectors><connector-ref connector-name="netty"/></connectors>
              <entries><entry name="java:jboss/exported/jms/RemoteConnectionFactory"/></entries>
              <reconnect-attempts>-1</reconnect-attempts>
            </connection-factory>
          </jms-connection-factories>
          <jms-destinations>
            <jms-queue name="DLQ"><entry name="java:/jms/queue/DLQ"/></jms-queue>
            <jms-queue name="ExpiryQueue"/>
            <jms-queue name="orders"/>
            <jms-queue name="offers.today"/>
            <jms-queue name="invoices">
              <entry name="java:jboss/exported/jms/queue/invoices"/>
              <selector string="kind = 'invoice'"/>
              <durable>true</durable>
            </jms-queue>
            <jms-topic name="news"><entry name="topic/news"/></jms-topic>
          </jms-destinations>
        </hornetq-server>
      </subsystem>
    </profile>
  </profiles>
  <interfaces><interface name="public"><inet-address value="${jboss.bind.address:127.0.0.1}"/></interface></interfaces>
  <socket-binding-groups>
    <socket-binding-group name="plain" default-interface="public"><socket-binding name="messaging" port="1"/></socket-binding-group>
    <socket-binding-group name="ha" default-interface="public" port-offset="${offset:100}">
      <socket-binding name="messaging" port="5445"/>
    </socket-binding-group>
  </socket-binding-groups>
  <server-groups><server-group name="main" profile="full-ha"><socket-binding-group ref="ha"/></server-group></server-groups>
</domain>
