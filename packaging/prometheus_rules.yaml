groups:
  - name: beambroker
    rules:
      - alert: BeambrokerDown
        expr: up{job="beambroker"} == 0 or absent(up{job="beambroker"})
        for: 1m
        labels: {severity: critical}
      - alert: BeambrokerDegraded
        expr: max_over_time(beambroker_health{health="degraded"}[5m]) == 1
        labels: {severity: critical}
      # increase() misses a count that was reached before the first scrape after a restart or a gap. So any count is
      # news, unless the same process had it ten minutes ago.
      - alert: BeambrokerLostData
        expr: >
          increase(beambroker_series_total{verdict!="complete"}[10m]) > 0
          or (beambroker_series_total{verdict!="complete"} > 0 unless (
            beambroker_series_total == last_over_time(beambroker_series_total[1d] offset 10m)
            and on (job, instance) beambroker_uptime_seconds > 600))
        labels: {severity: critical}
      - alert: BeambrokerStrayMessages
        expr: >
          increase(beambroker_stray_messages_total[10m]) > 0
          or (beambroker_stray_messages_total > 0 unless (
            beambroker_stray_messages_total == last_over_time(beambroker_stray_messages_total[1d] offset 10m)
            and on (job, instance) beambroker_uptime_seconds > 600))
        labels: {severity: critical}
      - alert: BeambrokerSeriesToRecover
        expr: beambroker_series_to_recover > 0
        labels: {severity: critical}
      - alert: BeambrokerStorageGone
        expr: beambroker_series_to_recover unless beambroker_storage_free_bytes
        for: 1m
        labels: {severity: critical}
      - alert: BeambrokerDiskLow
        expr: beambroker_storage_free_bytes < 500e9
        labels: {severity: critical}
      - alert: BeambrokerGpuMissing
        expr: >
          beambroker_info{device="cpu"} and on (job, instance) beambroker_gpu_wanted == 1
          and on (job, instance) (beambroker_gpus_installed > 0 or last_over_time(beambroker_info{device="gpu"}[7d]))
        labels: {severity: critical}
      - alert: BeambrokerRestartedInSeries
        expr: >
          (last_over_time(beambroker_process_unfinished_series[15m]) > 0 unless beambroker_process_unfinished_series)
          and on (job, instance) up == 1
        labels: {severity: warning}
      - alert: BeambrokerKeepsRestarting
        expr: count by (job, instance) (last_over_time(beambroker_process_unfinished_series[15m])) > 2
        labels: {severity: warning}
      - alert: BeambrokerNoDetector
        expr: beambroker_input_connected == 0
        for: 15m
        labels: {severity: warning}
      - alert: BeambrokerWarning
        expr: max_over_time(beambroker_health{health="warning"}[5m]) == 1
        labels: {severity: warning}
