{{- /* Refuses values that cannot work. Helm renders files in reverse order of name, so this is early. */}}
{{- with .Values }}
{{- if gt (len (compact (list .policy.configMap .policy.files .policy.url))) 1 }}
{{- fail "set only one of policy.configMap, policy.files and policy.url" }}
{{- end }}
{{- if and (not (.ports).metrics) (or .controller .hostNetwork .admissionOnly .serviceMonitor .networkPolicy) }}
{{- fail "--reuse-values hides this chart's new defaults: pass --reset-then-reuse-values" }}
{{- end }}
{{- if and (.controller).observeOnly (not .controller.enabled) }}
{{- fail "controller.observeOnly needs controller.enabled" }}
{{- end }}
{{- if and (.controller).exportVap (ne (include "regate.mode" $) "controller") }}
{{- fail "controller.exportVap needs controller.enabled, without controller.observeOnly" }}
{{- end }}
{{- if and (.controller).observeOnly (include "regate.isHandingOver" $) }}
{{- fail "controller.observeOnly would remove the webhooks that enforce this release's bundle: observe with a second release" }}
{{- end }}
{{- if and (.controller).enabled (include "regate.isGivenPolicy" $) (not (kindIs "bool" .controller.handover)) (not (include "regate.seesCluster" $)) }}
{{- fail "set controller.handover: true if this release now runs without the controller, or its webhooks would lapse, and otherwise false" }}
{{- end }}
{{- if (.networkPolicy).enabled }}
{{- if .hostNetwork }}
{{- fail "networkPolicy has no effect on pods with hostNetwork" }}
{{- end }}
{{- if and .serviceMonitor.enabled (not .networkPolicy.metricsFrom) }}
{{- fail "networkPolicy would keep Prometheus out: name it in networkPolicy.metricsFrom" }}
{{- end }}
{{- end }}
{{- if and (include "regate.hasMetricsPort" $) (eq (int .ports.webhook) (int .ports.metrics)) }}
{{- fail "ports.webhook and ports.metrics must differ" }}
{{- end }}
{{- end }}
