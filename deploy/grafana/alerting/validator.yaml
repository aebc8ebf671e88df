# Written by `validator export grafana`.
apiVersion: 1
groups:
  - name: validator
    folder: Validator
    interval: '1m'
    rules:
      - uid: validator-c2cf2853a1ec6971dcf1
        title: ValidatorQuarantineRate
        for: '0s'
        labels:
          severity: error
          concern: data
        annotations:
          summary: '{{ .Labels.stream }}: in 5m, {{ .Values.A.Value | humanizePercentage }} of the records failed. That is over the contract''s budget.'
          description: 'Consumers are missing these records, unless the gate only observes. Run `validator quarantine summary` with the gate''s settings for the cause and the producer. Fix the producer or the contract, then run `validator quarantine replay`.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (
                    sum by (stream, contract) (increase(validator_records_total{contract!="unknown", outcome=~"quarantined|observed"}[5m]))
                    / sum by (stream, contract) (increase(validator_records_total{contract!="unknown"}[5m]))
                    > min by (stream, contract) (validator_quarantine_budget{contract!="unknown"})
                  )
                  * on (stream, contract) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-e8619bf3935090e84bab
        title: ValidatorWarningRate
        for: '0s'
        labels:
          severity: warning
          concern: data
        annotations:
          summary: '{{ .Labels.stream }}: in 1h, there were {{ .Values.A.Value | printf "%.0f" }} violations of severity warning for each 100 records.'
          description: 'These records were delivered. The labels of validator_violations_total name the field or rule. Fix the producer, or lower the severity to `info`.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (
                    100 * sum by (stream, contract) (increase(validator_violations_total{contract!="unknown", severity="warning"}[1h]))
                    / sum by (stream, contract) (increase(validator_records_total{contract!="unknown"}[1h]))
                    > 1
                  )
                  * on (stream, contract) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-0c10b5c0c536b908106e
        title: ValidatorCheckNotRun
        for: '5m'
        labels:
          severity: warning
          concern: gate
        annotations:
          summary: '{{ .Labels.stream }}: {{ .Values.A.Value | printf "%.0f" }} of the referential checks cannot read their table.'
          description: 'If a table cannot be read, the gate''s log gives the reason: restore its source, or correct `references`. If the metrics do not go back far enough, raise Prometheus''s retention or shorten `baseline`.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (sum by (stream, contract) (max by (stream, contract, check) (validator_quality_not_run)) > 0)
                  * on (stream, contract) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-b9b2b31431d87cdc9742
        title: ValidatorGateAbsent
        for: '5m'
        labels:
          severity: error
          concern: gate
        annotations:
          summary: '{{ .Labels.contract }}: no gate has reported on this contract for 5m.'
          description: 'Check that the gate''s processes run and that Prometheus can scrape them. If you retired the stream, silence this alert for a day.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  group by (contract, owner) (last_over_time(validator_contract_info[1d]))
                  unless on (contract) validator_contract_info
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-e024de44062b63aa1cfb
        title: ValidatorUnknownContract
        for: '0s'
        labels:
          severity: error
          concern: data
        annotations:
          summary: '{{ .Labels.stream }}: in 5m, {{ .Values.A.Value | humanizePercentage }} of the records were of none of the stream''s types.'
          description: 'Run `validator quarantine show --code unknown_contract` with the gate''s settings. Add the type to the stream''s `types` or fix the producer, then run `validator quarantine replay`.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (
                    sum by (stream) (increase(validator_records_total{contract="unknown", outcome=~"quarantined|observed"}[5m]))
                    / sum by (stream) (increase(validator_records_total[5m]))
                    > 0.01
                  )
                  * on (stream) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-6dbd7f381676862592f1
        title: ValidatorStreamSilent
        for: '0s'
        labels:
          severity: warning
          concern: data
        annotations:
          summary: '{{ .Labels.stream }}: no record has arrived for 1h.'
          description: The gate has no backlog. Check that the producer runs and writes to the source topic.
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (
                    sum by (stream) (increase(validator_records_total[1h])) == 0
                    and group by (stream) (validator_records_total offset 1h)
                    unless sum by (stream) (max by (stream, partition) (validator_consumer_lag)) > 100
                  )
                  * on (stream) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-8f103484fc645e4bf873
        title: ValidatorLag
        for: '10m'
        labels:
          severity: warning
          concern: gate
        annotations:
          summary: '{{ .Labels.stream }}: the gate is {{ .Values.A.Value | printf "%.0f" }} offsets behind, which is more than it handles in 5m.'
          description: 'If the replicas are busy, add more, up to one for each partition. If they are idle, look for a paused stream or a producer''s open transaction. Act before the source topic''s retention overtakes the gate.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (
                    sum by (stream) (max by (stream, partition) (validator_consumer_lag)) > 100
                    > sum by (stream) (increase(validator_records_total[5m]))
                  )
                  * on (stream) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-9bc4bf0af3eee5c27718
        title: ValidatorGatePaused
        for: '5m'
        labels:
          severity: error
          concern: gate
        annotations:
          summary: '{{ .Labels.stream }}: records have been held back for 5m. The gate''s log gives the reason.'
          description: 'The gate''s log names what it waits for, such as a schema registry, a reference table or a topic''s setting. Fix that, and the gate goes on. If validator_breaker_open is 1, the breaker holds the stream because too many records fail: fix the producer or the contract.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (max by (stream) (validator_stream_state{state="paused"}) == 1)
                  * on (stream) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-a2c3bc086636f910dee6
        title: ValidatorGateStuck
        for: '5m'
        labels:
          severity: error
          concern: gate
        annotations:
          summary: '{{ .Labels.stream }}: a replica has been out of action for 5m. Its /healthz gives its state.'
          description: 'Read the replica''s /healthz and its log. If it is `starting` or `recovering`, restore its access to the brokers. If it is `failed`, fix the cause in the log and restart it. If it is `stuck`, restart it.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (
                    max by (stream) (validator_stream_state{state=~"starting|recovering|failed"}) == 1
                    or max by (stream) (validator_stream_stuck) == 1
                  )
                  * on (stream) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-d99c1762b7164453d0f8
        title: ValidatorReloadFailed
        for: '5m'
        labels:
          severity: warning
          concern: gate
        annotations:
          summary: '{{ .Labels.stream }}: the contracts cannot be reloaded, so the last good ones stay in use.'
          description: 'The gate''s log names the file and the problem. Fix or revert that file; no restart is needed. Until then, a record that names a newer version pauses its partition.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (max by (stream) (validator_reload_failed) == 1)
                  * on (stream) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-cb6251f538e63681e418
        title: ValidatorPartsOmitted
        for: '0s'
        labels:
          severity: error
          concern: gate
        annotations:
          summary: '{{ .Labels.stream }}: in 1h, about {{ .Values.A.Value | printf "%.0f" }} records were quarantined without their key, value or headers.'
          description: 'The only whole copy is in the source topic, at the position that `validator quarantine show` gives. Copy it before retention removes it, and raise the quarantine topic''s max.message.bytes.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (sum by (stream) (increase(validator_omitted_records_total[1h])) > 0)
                  * on (stream) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-4123e139b373f855c304
        title: ValidatorRecordsHeld
        for: '0s'
        labels:
          severity: warning
          concern: data
        annotations:
          summary: '{{ .Labels.stream }}: a valid record has waited {{ .Values.A.Value | humanizeDuration }} behind a quarantined record of its key.'
          description: 'Run `validator quarantine summary` with the gate''s settings, which shows how many records wait behind each cause. Replay or discard the records of that cause, and the held ones follow by themselves.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (time() - min by (stream) (validator_oldest_held_timestamp_seconds) > 15 * 60)
                  * on (stream) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-0f0cf79cc2246d815ae9
        title: ValidatorQuarantineExpiring
        for: '0s'
        labels:
          severity: warning
          concern: data
        annotations:
          summary: '{{ .Labels.stream }}: retention may remove an open quarantined record in {{ .Values.A.Value | humanizeDuration }}.'
          description: 'Run `validator quarantine summary` with the gate''s settings, then replay or discard the open records. To gain time, raise the quarantine topic''s retention.ms.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                (
                  (clamp_min(min by (stream) (validator_quarantine_expiry_timestamp_seconds) - time(), 0) < 24 * 3600)
                  * on (stream) group_right () group by (stream, contract, owner) (
                    validator_records_total
                    * on (contract, version) group_left (owner) topk by (contract, version) (1, validator_contract_info)
                  )
                )
                unless on (contract) contract:validator_own_alerts:info
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
  - name: sidecars.validator
    folder: Validator
    interval: '1m'
    rules:
      - uid: validator-b787dba36a4fdd85e23a
        title: ValidatorSidecarDown
        for: '5m'
        labels:
          severity: error
          concern: gate
        annotations:
          summary: '{{ .Labels.gate }}: the sidecar''s gate has been down for 5m, or keeps failing.'
          description: 'The pod looks healthy, but its gate is not working. Run `kubectl logs POD -c validator`, and fix the error before the latest ''restarting the gate''. The gate then starts by itself.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                min by (gate) (validator_sidecar_up) == 0
                or sum by (gate) (increase(validator_sidecar_failures_total[15m])) >= 3
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
  - name: ungated.validator
    folder: Validator
    interval: '1m'
    rules:
      - uid: validator-6c5b033428c4ff361f73
        title: ValidatorContractMissing
        for: '15m'
        labels:
          severity: warning
          concern: gate
        annotations:
          summary: '{{ .Labels.stream }}: the topic has not been gated for 15m, because its contract does not exist.'
          description: 'The topic matches a pattern. Run `validator scan` with the gate''s settings for the command that drafts its contract, or add the topic to `exclude`. Once the contract is there, the gate starts at the first record.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: 'max by (stream, contract) (validator_topic_without_contract) == 1'
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-d417e256da6f367ed7af
        title: ValidatorContractBroken
        for: '5m'
        labels:
          severity: error
          concern: gate
        annotations:
          summary: '{{ .Labels.stream }}: the stream has not started for 5m, because it has no contract that it can use.'
          description: 'Consumers get nothing from this topic. The gate''s log names the file and the problem. Fix that, and the stream starts by itself.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: |-
                max by (stream) (validator_stream_state{state=~"paused|failed"}) == 1
                unless group by (stream) (validator_records_total)
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
      - uid: validator-e43c3007d2e7f9e99c78
        title: ValidatorSettingsNotApplied
        for: '15m'
        labels:
          severity: warning
          concern: gate
        annotations:
          summary: '{{ .Labels.job }}: a change to the settings file has not taken effect for 15m.'
          description: 'If the reason is `broken`, fix the problem in the gate''s log before a replica restarts, since it would not start. If it is `restart`, restart the replicas one at a time.'
        noDataState: OK
        execErrState: Error
        condition: B
        data:
          - datasourceUid: prometheus
            model:
              expr: 'max by (job, reason) (validator_settings_not_applied) == 1'
              instant: true
              range: false
              refId: A
            refId: A
            relativeTimeRange:
              from: 600
              to: 0
          - datasourceUid: __expr__
            model:
              expression: 'is_number($A) || is_inf($A)'
              type: math
              refId: B
            refId: B
