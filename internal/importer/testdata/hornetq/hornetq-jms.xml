<configuration xmlns="urn:hornetq">
  <connection-factory name="ConnectionFactory">
    <xa>true</xa>
    <connectors><connector-ref connector-name="self"/></connectors>
    <entries><entry name="/XAConnectionFactory"/></entries>
  </connection-factory>
  <connection-factory name="Plain"><entries><entry name="/ConnectionFactory"/></entries></connection-factory>
  <queue name="memos"><entry name="/queue/memos"/></queue>
  <queue name="salaries"><entry name="/queue/salaries"/></queue>
</configuration>
