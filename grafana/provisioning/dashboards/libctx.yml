apiVersion: 1

providers:
  - name: libctx
    type: file
    options:
      # The absolute path of grafana/dashboards, from Grafana's environment.
      path: $LIBRARY_OF_CONTEXT_DASHBOARDS
