<configuration xmlns="urn:hornetq">
  <user name="staffer" password="hunter2-staff"><role name="staff"/></user>
  <user name="vaulted" password="${VAULT::mq::password::1}"/>
  <defaultuser name="clerk" password="hunter2-clerk"><role name="clerks"/></defaultuser>
</configuration>
