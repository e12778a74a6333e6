rule_files: [../../manifests/monitoring/alerts.yaml]
tests:
  - name: a first refusal fires, even as a dry run
    interval: 1m
    input_series:
      - {series: 'upsert_guard_decisions_total{rule="adoption", outcome="denied", tool="flux", dry_run="true"}', values: 0x5 1x30}
    promql_expr_test:
      - expr: &firing0 'sum without (alertname, alertstate, severity) (ALERTS{alertname="UpsertGuardRefusedAdoption", alertstate="firing"})'
        eval_time: 4m
        exp_samples: []
      - expr: *firing0
        eval_time: 7m
        exp_samples: [{labels: '{tool="flux"}', value: 1}]
      - expr: *firing0
        eval_time: 20m
        exp_samples: []
  - name: only a real delete counts as blocked
    interval: 1m
    input_series:
      - {series: 'upsert_guard_decisions_total{rule="cascade", outcome="denied", tool="none", dry_run="true"}', values: 0+1x30}
      - {series: 'upsert_guard_decisions_total{rule="deletion", outcome="denied", tool="helm", dry_run="false"}', values: 0x5 1x30}
    promql_expr_test:
      - expr: &firing1 'sum without (alertname, alertstate, severity) (ALERTS{alertname="UpsertGuardBlockedDelete", alertstate="firing"})'
        eval_time: 4m
        exp_samples: []
      - expr: *firing1
        eval_time: 7m
        exp_samples: [{labels: '{rule="deletion"}', value: 1}]
  - name: each rule for deletes fires under its own name, and a warning does not
    interval: 1m
    input_series:
      - {series: 'upsert_guard_decisions_total{rule="foreign", outcome="denied", tool="none", dry_run="false"}', values: 0x5 1x30}
      - {series: 'upsert_guard_decisions_total{rule="shared", outcome="denied", tool="none", dry_run="false"}', values: 0x5 1x30}
      - {series: 'upsert_guard_decisions_total{rule="protect", outcome="denied", tool="none", dry_run="false"}', values: 0x5 1x30}
      - {series: 'upsert_guard_decisions_total{rule="reference", outcome="denied", tool="none", dry_run="false"}', values: 0x5 1x30}
      - {series: 'upsert_guard_decisions_total{rule="own-namespace", outcome="denied", tool="none", dry_run="false"}', values: 0x5 1x30}
      - {series: 'upsert_guard_decisions_total{rule="cascade", outcome="warned", tool="none", dry_run="false"}', values: 0x5 1x30}
    promql_expr_test:
      - expr: *firing1
        eval_time: 7m
        exp_samples:
          - {labels: '{rule="foreign"}', value: 1}
          - {labels: '{rule="shared"}', value: 1}
          - {labels: '{rule="protect"}', value: 1}
          - {labels: '{rule="reference"}', value: 1}
          - {labels: '{rule="own-namespace"}', value: 1}
  - name: a contested object fires at once, and again from the audit
    interval: 1m
    input_series:
      - {series: 'upsert_guard_marks_total{change="contested"}', values: 0x5 1x40}
      - {series: 'upsert_guard_audit_findings{finding="contested"}', values: 0x24 1x20}
    promql_expr_test:
      - expr: &firing2 'sum without (alertname, alertstate, severity) (ALERTS{alertname="UpsertGuardContestedObject", alertstate="firing"})'
        eval_time: 4m
        exp_samples: []
      - expr: *firing2
        eval_time: 7m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: *firing2
        eval_time: 20m
        exp_samples: []
      - expr: *firing2
        eval_time: 30m
        exp_samples: [{labels: '{}', value: 1}]
  - name: the guard is down when no replica is left
    interval: 1m
    input_series:
      - {series: 'upsert_guard_build_info{instance="a"}', values: 1x2 stale}
      - {series: 'upsert_guard_build_info{instance="b"}', values: 1x10 stale}
    promql_expr_test:
      - expr: &firing3 'sum without (alertname, alertstate, severity) (ALERTS{alertname="UpsertGuardDown", alertstate="firing"})'
        eval_time: 9m
        exp_samples: []
      - expr: *firing3
        eval_time: 15m
        exp_samples: [{labels: '{}', value: 1}]
  - name: failing open fires on the counter's first sample and on a rise
    interval: 1m
    input_series:
      - {series: 'apiserver_admission_webhook_fail_open_count{name="other.example.com"}', values: 0+1x40}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="updates.upsert-guard.io"}', values: _x5 1x20 2x20}
    promql_expr_test:
      - expr: &firing4 'sum without (alertname, alertstate, severity) (ALERTS{alertname="UpsertGuardFailingOpen", alertstate="firing"})'
        eval_time: 3m
        exp_samples: []
      - expr: *firing4
        eval_time: 6m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: *firing4
        eval_time: 22m
        exp_samples: []
      - expr: *firing4
        eval_time: 28m
        exp_samples: [{labels: '{}', value: 1}]
  - name: a second is slow for a write but not for a cascade
    interval: 1m
    input_series:
      - {series: 'upsert_guard_review_duration_seconds_bucket{hook="mutate", le="0.5"}', values: 0+0x30}
      - {series: 'upsert_guard_review_duration_seconds_bucket{hook="mutate", le="1"}', values: 0+60x30}
      - {series: 'upsert_guard_review_duration_seconds_bucket{hook="mutate", le="5"}', values: 0+60x30}
      - {series: 'upsert_guard_review_duration_seconds_bucket{hook="mutate", le="10"}', values: 0+60x30}
      - {series: 'upsert_guard_review_duration_seconds_bucket{hook="mutate", le="+Inf"}', values: 0+60x30}
      - {series: 'upsert_guard_review_duration_seconds_bucket{hook="validate", le="0.5"}', values: 0+0x30}
      - {series: 'upsert_guard_review_duration_seconds_bucket{hook="validate", le="1"}', values: 0+60x30}
      - {series: 'upsert_guard_review_duration_seconds_bucket{hook="validate", le="5"}', values: 0+60x30}
      - {series: 'upsert_guard_review_duration_seconds_bucket{hook="validate", le="10"}', values: 0+60x30}
      - {series: 'upsert_guard_review_duration_seconds_bucket{hook="validate", le="+Inf"}', values: 0+60x30}
    promql_expr_test:
      - expr: &firing5 'sum without (alertname, alertstate, severity) (ALERTS{alertname="UpsertGuardSlow", alertstate="firing"})'
        eval_time: 5m
        exp_samples: []
      - expr: *firing5
        eval_time: 15m
        exp_samples: [{labels: '{hook="mutate"}', value: 1}]
  - name: a certificate is overdue with a sixth of its life left
    interval: 1m
    input_series:
      - {series: 'upsert_guard_certificate_start_timestamp_seconds{certificate="serving"}', values: 0x120}
      - {series: 'upsert_guard_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 6000x120}
    promql_expr_test:
      - expr: &firing6 'sum without (alertname, alertstate, severity) (ALERTS{alertname="UpsertGuardCertificateExpiring", alertstate="firing"})'
        eval_time: 80m
        exp_samples: []
      - expr: *firing6
        eval_time: 95m
        exp_samples: [{labels: '{certificate="serving"}', value: 1}]
  - name: an audit is stale after three intervals
    interval: 1m
    input_series:
      - {series: 'upsert_guard_audit_last_complete_timestamp_seconds', values: 0x60}
      - {series: 'upsert_guard_audit_interval_seconds', values: 600x60}
    promql_expr_test:
      - expr: &firing7 'sum without (alertname, alertstate, severity) (ALERTS{alertname="UpsertGuardAuditStale", alertstate="firing"})'
        eval_time: 29m
        exp_samples: []
      - expr: *firing7
        eval_time: 50m
        exp_samples: [{labels: '{}', value: 1}]
  - name: an audit that is off is never stale
    interval: 1m
    input_series:
      - {series: 'upsert_guard_audit_last_complete_timestamp_seconds', values: 0x60}
      - {series: 'upsert_guard_audit_interval_seconds', values: 0x60}
    promql_expr_test:
      - expr: &firing8 'sum without (alertname, alertstate, severity) (ALERTS{alertname="UpsertGuardAuditStale", alertstate="firing"})'
        eval_time: 50m
        exp_samples: []
