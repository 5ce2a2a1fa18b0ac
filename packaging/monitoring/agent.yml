# For Prometheus in agent mode, on each person's machine. It reads cachepin on loopback, and forwards to the team.
global:
  scrape_interval: 1m
  external_labels:
    machine: choose-a-name
scrape_configs:
  - job_name: cachepin
    metrics_path: /_cachepin/metrics
    static_configs:
      - targets: ["127.0.0.1:18787"]
remote_write:
  - url: https://prometheus.example.com/api/v1/write
