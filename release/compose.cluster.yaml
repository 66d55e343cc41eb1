# PABAL_ADMIN_PASSWORD=… PABAL_CLUSTER_SECRET=… docker compose -f release/compose.cluster.yaml up
# Each of the ports 5671 to 5673 serves every protocol and the console.
x-node: &node
  build: ..
  restart: unless-stopped
  environment:
    PABAL_ADMIN_USER: ${PABAL_ADMIN_USER:-admin}
    PABAL_ADMIN_PASSWORD: ${PABAL_ADMIN_PASSWORD:?set the first user's password}
    PABAL_CLUSTER_SECRET: ${PABAL_CLUSTER_SECRET:?set a secret of at least 32 characters}
    PABAL_CLUSTER: mq1:7400,mq2:7400,mq3:7400
    PABAL_CLUSTER_LISTEN: 0.0.0.0:7400

services:
  mq1:
    <<: *node
    command: serve --cluster-advertise mq1:7400
    ports: ["5671:5672"]
    volumes: [mq1:/data]
  mq2:
    <<: *node
    command: serve --cluster-advertise mq2:7400
    ports: ["5672:5672"]
    volumes: [mq2:/data]
  mq3:
    <<: *node
    command: serve --cluster-advertise mq3:7400
    ports: ["5673:5672"]
    volumes: [mq3:/data]

volumes:
  mq1:
  mq2:
  mq3:
