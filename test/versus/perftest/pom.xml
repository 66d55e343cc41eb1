<?xml version="1.0" encoding="UTF-8"?>
<!-- RabbitMQ's load generator, which amqp_test.go runs. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>pabal</groupId>
  <artifactId>perftest</artifactId>
  <version>1</version>

  <dependencies>
    <dependency>
      <groupId>com.rabbitmq</groupId>
      <artifactId>perf-test</artifactId>
      <version>2.22.1</version>
    </dependency>
  </dependencies>
</project>
