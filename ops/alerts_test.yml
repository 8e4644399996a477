# Each alert is quiet at first, fires for the one series that deserves it, and is quiet again after the cure.
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: a governor that stays down, but not a restart or another job
    interval: 1m
    input_series:
      - {series: 'up{job="libctx", instance="down"}', values: 0x9 1x9}
      - {series: 'up{job="libctx", instance="restarted"}', values: 1x3 0 0 1x14}
      - {series: 'up{job="other", instance="down"}', values: 0x19}
    alert_rule_test:
      - {alertname: LibctxGovernorDown, eval_time: 1m, exp_alerts: []}
      - alertname: LibctxGovernorDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: libctx, instance: down}
            exp_annotations:
              summary: The governor does not answer scrapes.
              action: Start it with `make up`, or with `libctx serve --metrics-port PORT`. If it exits, its log says why.
      - {alertname: LibctxGovernorDown, eval_time: 11m, exp_alerts: []}

  - name: a disk under the limit, but not one at it
    interval: 1m
    input_series:
      - {series: 'libctx_disk_free_bytes{instance="low"}', values: 1073741823x9 5000000000x9}
      - {series: 'libctx_disk_free_bytes{instance="enough"}', values: 1073741824x19}
    alert_rule_test:
      - {alertname: LibctxDiskLow, eval_time: 4m, exp_alerts: []}
      - alertname: LibctxDiskLow
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: low}
            exp_annotations:
              summary: Under 1 GiB is free on the library's disk.
              action: Free some space or move the library. On a full disk, writes are refused and nothing stored is lost.
      - {alertname: LibctxDiskLow, eval_time: 11m, exp_alerts: []}

  - name: workers that stay away, but not a restart
    interval: 1m
    input_series:
      - {series: 'libctx_workers{instance="empty"}', values: 0x9 1x9}
      - {series: 'libctx_workers{instance="restarted"}', values: 1x3 0 0 1x14}
    alert_rule_test:
      - {alertname: LibctxNoWorkers, eval_time: 1m, exp_alerts: []}
      - alertname: LibctxNoWorkers
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: empty}
            exp_annotations:
              summary: No worker can embed, so new records are found by keywords only.
              action: Run `libctx status`. It says whether to start Redis, start `libctx work` or mend the model.
      - {alertname: LibctxNoWorkers, eval_time: 11m, exp_alerts: []}

  - name: a stall that lasts, but not one that a new lease ends
    interval: 1m
    input_series:
      - {series: 'libctx_indexing_stalled{instance="stuck"}', values: 1x9 0x9}
      - {series: 'libctx_indexing_stalled{instance="recovered"}', values: 0x4 1 1 0x13}
    alert_rule_test:
      - {alertname: LibctxIndexingStalled, eval_time: 4m, exp_alerts: []}
      - alertname: LibctxIndexingStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: stuck}
            exp_annotations:
              summary: Records wait for vectors and the queue is not moving.
              action: Run `libctx status`. Start `libctx dispatch` if none is running, and otherwise read its log.
      - {alertname: LibctxIndexingStalled, eval_time: 11m, exp_alerts: []}

  - name: a queue that stays behind, but not a burst that drains
    interval: 1m
    input_series:
      - {series: 'libctx_queue_oldest_age_seconds{namespace="behind"}', values: 0+60x39 0x9}
      - {series: 'libctx_queue_oldest_age_seconds{namespace="burst"}', values: 0+60x25 0x23}
      - {series: 'libctx_queue_oldest_age_seconds{namespace="steady"}', values: 900x49}
    alert_rule_test:
      - {alertname: LibctxQueueBehind, eval_time: 30m, exp_alerts: []}
      - alertname: LibctxQueueBehind
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: behind}
            exp_annotations:
              summary: A record in behind has waited over 15 minutes for its vectors.
              action: Start more `libctx work` processes, or wait if a bulk import is draining.
      - {alertname: LibctxQueueBehind, eval_time: 41m, exp_alerts: []}

  - name: a quarantined record, until it is retried
    interval: 1m
    input_series:
      - {series: 'libctx_quarantined_records{namespace="poisoned"}', values: 1x9 0x9}
      - {series: 'libctx_quarantined_records{namespace="clean"}', values: 0x19}
    alert_rule_test:
      - {alertname: LibctxRecordsQuarantined, eval_time: 4m, exp_alerts: []}
      - alertname: LibctxRecordsQuarantined
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: poisoned}
            exp_annotations:
              summary: Records in poisoned could not be embedded, and are found by keywords only.
              action: Read the errors in `libctx status`, remove their cause, and run `libctx retry`.
      - {alertname: LibctxRecordsQuarantined, eval_time: 11m, exp_alerts: []}

  - name: one slow prepare in ten, but not one in a hundred or no traffic
    interval: 1m
    input_series:
      - {series: 'libctx_prepare_seconds_bucket{namespace="slow", le="1.0"}', values: 0+90x19 1810+100x19}
      - {series: 'libctx_prepare_seconds_bucket{namespace="slow", le="2.5"}', values: 0+100x39}
      - {series: 'libctx_prepare_seconds_bucket{namespace="slow", le="+Inf"}', values: 0+100x39}
      - {series: 'libctx_prepare_seconds_bucket{namespace="quick", le="1.0"}', values: 0+99x39}
      - {series: 'libctx_prepare_seconds_bucket{namespace="quick", le="2.5"}', values: 0+100x39}
      - {series: 'libctx_prepare_seconds_bucket{namespace="quick", le="+Inf"}', values: 0+100x39}
      - {series: 'libctx_prepare_seconds_bucket{namespace="idle", le="1.0"}', values: 0x39}
      - {series: 'libctx_prepare_seconds_bucket{namespace="idle", le="2.5"}', values: 7x39}
      - {series: 'libctx_prepare_seconds_bucket{namespace="idle", le="+Inf"}', values: 7x39}
    alert_rule_test:
      - {alertname: LibctxPrepareSlow, eval_time: 9m, exp_alerts: []}
      - alertname: LibctxPrepareSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: slow}
            exp_annotations:
              summary: Over one prepare in twenty takes more than a second in slow.
              action: Check for a busy disk or CPU. If index memory keeps dropping, raise LIBRARY_OF_CONTEXT_INDEX_MEGABYTES.
      - {alertname: LibctxPrepareSlow, eval_time: 30m, exp_alerts: []}

  - name: a log that stays large, but not one large transaction
    interval: 1m
    input_series:
      - {series: 'libctx_wal_bytes{instance="pinned"}', values: 2000000000x19 67108864x9}
      - {series: 'libctx_wal_bytes{instance="imported"}', values: 0x11 2000000000x5 67108864x11}
    alert_rule_test:
      - {alertname: LibctxWalLarge, eval_time: 14m, exp_alerts: []}
      - alertname: LibctxWalLarge
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: pinned}
            exp_annotations:
              summary: The write-ahead log is over 1 GiB.
              action: Close the program that holds a read open on the library. Never delete the -wal file, which holds commits.
      - {alertname: LibctxWalLarge, eval_time: 21m, exp_alerts: []}
