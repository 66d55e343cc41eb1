/**
 * Drives the broker with stomp.js over a WebSocket, and posts "passed" or the first failure to /result.
 * The query has the address of a broker that allows this page's origin, and of one that does not.
 */
const query = new URLSearchParams(location.search);

/**
 * @param {string} address
 * @returns {Promise<StompJs.Client>}
 */
function connect(address) {
  return new Promise((resolve, reject) => {
    const client = new StompJs.Client({
      brokerURL: `ws://${address}/ws`,
      connectHeaders: { login: "guest", passcode: "guest" },
      reconnectDelay: 0,
      splitLargeFrames: true,
      onConnect: () => resolve(client),
      onStompError: (frame) => report(frame.headers.message),
      onWebSocketClose: () => reject(new Error("closed")),
    });
    client.activate();
  });
}

/**
 * @param {StompJs.Client} client
 * @param {string} destination
 * @param {Record<string, string>} [headers]
 * @returns {() => Promise<StompJs.IMessage>} a function that takes the next message
 */
function subscribe(client, destination, headers) {
  const reader = new ReadableStream({
    start: (stream) => void client.subscribe(destination, (message) => stream.enqueue(message), headers),
  }).getReader();
  return async () => (await reader.read()).value;
}

/**
 * @param {string} what
 * @param {unknown} got
 * @param {unknown} want
 */
function equal(what, got, want) {
  if (String(got) !== String(want)) throw new Error(`${what}: got ${String(got).slice(0, 100)}`);
}

/** @param {string} result */
function report(result) {
  return fetch("/result", { method: "POST", body: result });
}

async function run() {
  const client = await connect(query.get("open"));
  equal("version", client.connectedVersion, "1.2");
  const next = subscribe(client, "/queue/q", { ack: "client-individual" });
  const fromTCP = await next();
  equal("the message from TCP", fromTCP.body, "hello");
  fromTCP.nack();
  const again = await next();
  equal("redelivered", again.headers.redelivered, true);

  const text = "파발".repeat(50_000);
  const tx = client.begin();
  again.ack({ transaction: tx.id });
  client.publish({ destination: "/queue/q", body: text, headers: { transaction: tx.id, note: "a:b\nc" } });
  await new Promise((resolve) => {
    client.watchForReceipt("stored", resolve);
    client.publish({ destination: "/queue/q", binaryBody: Uint8Array.of(0, 255, 0), headers: { receipt: "stored" } });
  });
  tx.commit();
  equal("bytes", (await next()).binaryBody, [0, 255, 0]);
  const committed = await next();
  equal("text", committed.body, text);
  equal("header", committed.headers.note, "a:b\nc");

  const reply = new Promise((resolve) => (client.onUnhandledMessage = resolve));
  client.publish({ destination: "/queue/q", body: "ping", headers: { "reply-to": "/temp-queue/mine" } });
  client.publish({ destination: (await next()).headers["reply-to"], body: "pong" });
  equal("reply", (await reply).body, "pong");
  await client.deactivate();

  equal("another origin", await connect(query.get("closed")).catch((error) => error.message), "closed");
}

run().then(() => report("passed"), (error) => report(String(error)));
