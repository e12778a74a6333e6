groups:
  - name: upsert-guard
    rules:
      - alert: UpsertGuardRefusedAdoption
        # Dry runs count: Flux stops at its dry run, so its refusals are never anything else.
        expr: sum by (tool) (increase(upsert_guard_decisions_total{rule="adoption", outcome="denied"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tool }} was refused an object that is not its own."
          runbook: docs/alerts.md#upsertguardrefusedadoption
      - alert: UpsertGuardBlockedDelete
        expr: >-
          sum by (rule) (increase(upsert_guard_decisions_total{rule!="adoption", outcome="denied", dry_run="false"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.rule }} rule kept an object from being deleted."
          runbook: docs/alerts.md#upsertguardblockeddelete
      - alert: UpsertGuardContestedObject
        expr: >-
          sum(increase(upsert_guard_marks_total{change="contested"}[10m])) > 0
          or max(upsert_guard_audit_findings{finding="contested"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Two owners claim one object.
          runbook: docs/alerts.md#upsertguardcontestedobject
      - alert: UpsertGuardDown
        expr: absent(upsert_guard_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of the guard is being scraped.
          runbook: docs/alerts.md#upsertguarddown
      - alert: UpsertGuardFailingOpen
        # The API server's counter first appears at 1, which increase() alone would miss.
        expr: >-
          sum(increase(apiserver_admission_webhook_fail_open_count{name=~".+[.]upsert-guard[.]io"}[10m])) > 0
          or sum(apiserver_admission_webhook_fail_open_count{name=~".+[.]upsert-guard[.]io"}
          unless apiserver_admission_webhook_fail_open_count offset 10m) > 0
        labels: {severity: warning}
        annotations:
          summary: The API server got no answer from the guard, and went on without one.
          runbook: docs/alerts.md#upsertguardfailingopen
      - alert: UpsertGuardSlow
        # The validating hook lists a whole namespace before its delete, so it gets longer.
        expr: >-
          histogram_quantile(0.99, sum by (hook, le) (rate(upsert_guard_review_duration_seconds_bucket{hook="mutate"}[5m]))) > 0.5
          or histogram_quantile(0.99, sum by (hook, le) (rate(upsert_guard_review_duration_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.hook }} hook answers slowly."
          runbook: docs/alerts.md#upsertguardslow
      - alert: UpsertGuardCertificateExpiring
        # Renewal is due with a third of the life left, so a sixth means that it has been failing.
        expr: >-
          min by (certificate) ((upsert_guard_certificate_expiry_timestamp_seconds - time())
          / (upsert_guard_certificate_expiry_timestamp_seconds - upsert_guard_certificate_start_timestamp_seconds)) < 1 / 6
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.certificate }} certificate is not being renewed."
          runbook: docs/alerts.md#upsertguardcertificateexpiring
      - alert: UpsertGuardAuditStale
        expr: >-
          time() - max(upsert_guard_audit_last_complete_timestamp_seconds)
          > 3 * max(upsert_guard_audit_interval_seconds > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No audit has listed every kind for three intervals.
          runbook: docs/alerts.md#upsertguardauditstale
