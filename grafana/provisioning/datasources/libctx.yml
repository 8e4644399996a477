apiVersion: 1

datasources:
  - name: Library of Context
    uid: libctx-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      # The scrape interval of ops/prometheus.yml. Grafana sizes the window of a rate from it.
      timeInterval: 15s
