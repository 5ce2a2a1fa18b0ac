groups:
  - name: cachepin
    rules:
      - alert: CachepinRebuildsAreDear
        expr: |
          sum without (cause) (increase(cachepin_lost_usd_total[1h]))
            > 0.25 * sum without (part) (increase(cachepin_cost_usd_total[1h]))
          and sum without (part) (increase(cachepin_cost_usd_total[1h])) > 1
        for: 15m
        annotations:
          summary: A quarter or more of the last hour's cost on {{ $labels.machine }} went to rebuilds.
      - alert: CachepinStampBreaksTheCache
        expr: increase(cachepin_rebuilds_total{cause="stamp"}[1h]) > 5
        annotations:
          summary: The billing stamp keeps breaking the cache on {{ $labels.machine }}. Run `cachepin fix` there.
      - alert: CachepinPlanLimitIsNear
        expr: cachepin_plan_use_ratio > 0.9
        annotations:
          summary: The {{ $labels.window }} limit on {{ $labels.machine }} is more than 90% used.
      - alert: CachepinFirstTokensAreSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(cachepin_time_to_first_token_seconds_bucket[30m]))) > 30
        for: 15m
        annotations:
          summary: One request in ten waits more than 30 seconds for its first token.
