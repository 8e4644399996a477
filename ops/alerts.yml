# Each alert's `action` says what to do. Test a change with: promtool test rules ops/alerts_test.yml
groups:
  - name: libctx
    rules:
      - alert: LibctxGovernorDown
        expr: up{job="libctx"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The governor does not answer scrapes.
          action: Start it with `make up`, or with `libctx serve --metrics-port PORT`. If it exits, its log says why.

      - alert: LibctxDiskLow
        expr: libctx_disk_free_bytes < 2^30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Under 1 GiB is free on the library's disk.
          action: Free some space or move the library. On a full disk, writes are refused and nothing stored is lost.

      - alert: LibctxNoWorkers
        expr: libctx_workers == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: No worker can embed, so new records are found by keywords only.
          action: Run `libctx status`. It says whether to start Redis, start `libctx work` or mend the model.

      - alert: LibctxIndexingStalled
        expr: libctx_indexing_stalled == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Records wait for vectors and the queue is not moving.
          action: Run `libctx status`. Start `libctx dispatch` if none is running, and otherwise read its log.

      - alert: LibctxQueueBehind
        expr: libctx_queue_oldest_age_seconds > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A record in {{ $labels.namespace }} has waited over 15 minutes for its vectors.
          action: Start more `libctx work` processes, or wait if a bulk import is draining.

      - alert: LibctxRecordsQuarantined
        expr: libctx_quarantined_records > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Records in {{ $labels.namespace }} could not be embedded, and are found by keywords only.
          action: Read the errors in `libctx status`, remove their cause, and run `libctx retry`.

      - alert: LibctxPrepareSlow
        expr: histogram_quantile(0.95, rate(libctx_prepare_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over one prepare in twenty takes more than a second in {{ $labels.namespace }}.
          action: Check for a busy disk or CPU. If index memory keeps dropping, raise LIBRARY_OF_CONTEXT_INDEX_MEGABYTES.

      - alert: LibctxWalLarge
        expr: libctx_wal_bytes > 2^30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The write-ahead log is over 1 GiB.
          action: Close the program that holds a read open on the library. Never delete the -wal file, which holds commits.
