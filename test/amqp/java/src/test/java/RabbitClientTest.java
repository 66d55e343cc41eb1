import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.AuthenticationFailureException;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.MessageProperties;
import com.rabbitmq.client.RpcClient;
import com.rabbitmq.client.RpcClientParams;
import com.rabbitmq.client.ShutdownSignalException;
import com.rabbitmq.client.impl.LongStringHelper;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.Socket;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class RabbitClientTest {
  private final ConnectionFactory factory = new ConnectionFactory();
  private Connection connection;
  private Channel channel;
  private String queue;

  @BeforeEach
  void connect() throws Exception {
    factory.setUri(System.getenv("AMQP_URL"));
    factory.setVirtualHost("/");
    connection = factory.newConnection();
    channel = connection.createChannel();
    queue = channel.queueDeclare("", true, false, false, null).getQueue();
  }

  @AfterEach
  void disconnect() {
    connection.abort();
  }

  private static BlockingQueue<Delivery> consume(Channel channel, String queue) throws IOException {
    var deliveries = new LinkedBlockingQueue<Delivery>();
    channel.basicConsume(queue, false, (tag, delivery) -> deliveries.add(delivery), tag -> {});
    return deliveries;
  }

  private void send(String body) throws IOException {
    channel.basicPublish("", queue, MessageProperties.PERSISTENT_TEXT_PLAIN, body.getBytes(UTF_8));
  }

  @Test
  void confirmedWorkArrivesInOrder() throws Exception {
    channel.confirmSelect();
    for (int i = 0; i < 2000; i++) send("주문 " + i);
    channel.waitForConfirmsOrDie();
    channel.basicQos(50);
    var deliveries = consume(channel, queue);
    for (int i = 0; i < 2000; i++) {
      Delivery delivery = deliveries.take();
      assertEquals("주문 " + i, new String(delivery.getBody(), UTF_8));
      channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
    }
    channel.close();
    assertNull(connection.createChannel().basicGet(queue, true));
  }

  @Test
  void headersKeepTheirTypes() throws Exception {
    Map<String, Object> headers = Map.of(
        "byte", (byte) -1, "short", (short) 2, "int", 3, "long", 4L, "float", .5f, "double", .25,
        "decimal", new BigDecimal("3.14"), "date", new Date(60_000),
        "nested", List.of(Map.of("text", LongStringHelper.asLongString("🐎"))));
    channel.basicPublish("", queue, new AMQP.BasicProperties.Builder().headers(headers).build(), null);
    assertEquals(headers, consume(channel, queue).take().getProperties().getHeaders());
  }

  @Test
  void onlyCommittedWorkCounts() throws Exception {
    channel.txSelect();
    send("rolled back");
    channel.txRollback();
    send("committed");
    channel.txCommit();
    assertEquals("committed", new String(channel.basicGet(queue, true).getBody(), UTF_8));
    assertEquals(0, channel.messageCount(queue));
  }

  @Test
  void rpcClientGetsItsDirectReply() throws Exception {
    Channel server = connection.createChannel();
    server.basicConsume(queue, true, (tag, request) -> {
      server.basicPublish("", request.getProperties().getReplyTo(), request.getProperties(), request.getBody());
    }, tag -> {});
    try (var client = new RpcClient(new RpcClientParams().channel(channel).exchange("").routingKey(queue))) {
      assertArrayEquals(new byte[] {42}, client.primitiveCall(new byte[] {42}));
    }
  }

  @Test
  void consumerHearsThatItsQueueIsGone() throws Exception {
    var cancelled = new CompletableFuture<String>();
    String tag = channel.basicConsume(queue, true, (t, delivery) -> {}, (String t) -> cancelled.complete(t));
    connection.createChannel().queueDelete(queue);
    assertEquals(tag, cancelled.get());
  }

  @Test
  void errorsAreTyped() {
    var failure = assertThrows(IOException.class, () -> channel.queueDeclarePassive("missing"));
    var close = (AMQP.Channel.Close) ((ShutdownSignalException) failure.getCause()).getReason();
    assertEquals(List.of(404, 50, 10), List.of(close.getReplyCode(), close.getClassId(), close.getMethodId()));
    factory.setPassword("wrong");
    assertThrows(AuthenticationFailureException.class, factory::newConnection);
  }

  @Test
  void automaticRecoveryGetsTheUnacknowledgedMessageAgain() throws Exception {
    var sockets = new LinkedBlockingQueue<Socket>();
    factory.useBlockingIo();
    factory.setSocketConfigurator(sockets::add);
    factory.setNetworkRecoveryInterval(50);
    try (Connection recovering = factory.newConnection()) {
      var deliveries = consume(recovering.createChannel(), queue);
      send("m");
      deliveries.take();
      sockets.take().close();
      assertTrue(deliveries.take().getEnvelope().isRedeliver());
    }
  }
}
