<configuration xmlns="urn:hornetq">
  <connectors>
    <connector name="self"><factory-class>NettyConnectorFactory</factory-class><param key="port" value="5446"/></connector>
  </connectors>
  <acceptors>
    <acceptor name="netty"><factory-class>NettyAcceptorFactory</factory-class><param key="port" value="5446"/></acceptor>
  </acceptors>
  <security-settings>
    <security-setting match="#">
      <permission type="send" roles="staff, clerks"/>
      <permission type="consume" roles="staff"/>
      <permission type="createTempQueue" roles="staff"/>
    </security-setting>
    <security-setting match="jms.queue.salaries"><permission type="send" roles="clerks"/></security-setting>
  </security-settings>
</configuration>
