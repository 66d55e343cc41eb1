# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: pabal_queue_alarm{queue="orders", cause="no-consumer"}
        values: 1x10
      - series: pabal_queue_alarm{queue="failed", cause="dead-letters"}
        values: 1x10
      - series: pabal_queue_oldest_seconds{queue="failed"}
        values: 1000+60x10
      - series: pabal_queue_consumers{queue="failed"}
        values: 0x10
      - series: pabal_disk_free_bytes{instance="a"}
        values: 1000000-10000x60
      - series: pabal_cluster_node_in_contact{node="b:7400"}
        values: 1 1 0x10
    alert_rule_test:
      - {eval_time: 1m, alertname: PabalNodeOutOfContact, exp_alerts: []}
      - eval_time: 4m
        alertname: PabalNodeOutOfContact
        exp_alerts:
          - exp_labels: {node: "b:7400", severity: critical}
            exp_annotations: {summary: "The node b:7400 is out of contact with its cluster's leader"}
      - {eval_time: 2m, alertname: PabalQueueStuck, exp_alerts: []}
      - {eval_time: 8m, alertname: PabalQueueBehind, exp_alerts: []}
      - eval_time: 8m
        alertname: PabalQueueStuck
        exp_alerts:
          - exp_labels: {queue: orders, cause: no-consumer, severity: critical}
            exp_annotations: {summary: "orders is held up (no-consumer); `pabal queue explain` says more"}
      - eval_time: 30m
        alertname: PabalDiskFillsUp
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "The disk of a will be full within four hours"}
