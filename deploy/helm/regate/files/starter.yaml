# Served until the chart is given a policy. It denies nothing.
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: PodSecurity
metadata:
  name: starter
spec:
  enforcementAction: warn
  match:
    kinds:
      - apiGroups: [""]
        kinds: [Pod]
  parameters:
    defaults:
      enforce: baseline
