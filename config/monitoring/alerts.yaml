# Prometheus alert rules. List this file under rule_files, and scrape the brokers as the job seshat-broker.

groups:
  - name: seshat-broker
    rules:
      - alert: SeshatBrokerDown
        expr: up{job="seshat-broker"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SeshatRootUnreachable
        expr: seshat_root_reachable == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is not connected to the root, so its subscribers get nothing."
          description: Its log says why it has no link to a parent.

      - alert: SeshatDataDamaged
        expr: seshat_data_damaged == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has met damage in its data directory."
          description: Stop it, and run `seshat-broker check` on the directory.

      - alert: SeshatSourceDown
        expr: seshat_sources_down > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A source of {{ $labels.instance }} is down."
          description: "`seshat-broker status` says which, and why."

      - alert: SeshatDestinationFailing
        expr: seshat_destinations_failing > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A destination of {{ $labels.instance }} is failing, and its matches are waiting."
          description: "`seshat-broker destinations list` says which, and why."

      - alert: SeshatMatchingIsCostly
        expr: rate(seshat_matching_seconds_total[5m]) > 0.7
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} spends {{ $value | humanizePercentage }} of a core on matching."
          description: "`seshat-broker subscriptions` lists the costliest first."

      - alert: SeshatChildIsBehind
        expr: min_over_time(seshat_child_backlog_max[5m]) > 100000
        labels: { severity: warning }
        annotations:
          summary: "A child of {{ $labels.instance }} has lagged by over 100,000 positions for five minutes."
          description: It loses messages if the log evicts them first. `seshat-broker status` says which it is.

      - alert: SeshatSlowReaders
        expr: min_over_time(seshat_pending_bytes[5m]) > 16 * 1024 * 1024
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize1024 }}B wait for slow readers at {{ $labels.instance }}."
          description: "`seshat-broker clients list` shows them under PENDING."

      - alert: SeshatMessagesRejected
        expr: rate(seshat_messages_rejected_total[5m]) > 0.01 * rate(seshat_messages_in_total[5m])
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of what is published at {{ $labels.instance }} is malformed or too large."
          description: Its log names the publishers and the reasons.

      - alert: SeshatLogIsShort
        expr: seshat_log_age_seconds < 60 and increase(seshat_messages_in_total[1m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The log of {{ $labels.instance }} reaches back less than a minute."
          description: A subscriber that is away for longer gets a gap. Raise `retain`.

      - alert: SeshatGroupGaveUp
        expr: increase(seshat_group_dead_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A group at {{ $labels.instance }} has given messages up."
          description: "`seshat-broker groups list` says which. The messages are in the topic dead.GROUP."
