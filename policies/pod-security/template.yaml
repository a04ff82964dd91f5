apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: podsecurity
  annotations:
    regate.dev/package: regate.pod_security
    description: The Pod Security Standards, with defaults for namespaces that carry no label.
    regate.dev/default-match: |
      {"kinds": [
        {"apiGroups": [""], "kinds": ["Namespace", "Pod", "PodTemplate", "ReplicationController"]},
        {"apiGroups": ["apps"], "kinds": ["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]},
        {"apiGroups": ["batch"], "kinds": ["CronJob", "Job"]}
      ]}
spec:
  crd:
    spec:
      names:
        kind: PodSecurity
      validation:
        openAPIV3Schema:
          type: object
          properties:
            defaults:
              description: What holds where a namespace has no label. As in a PodSecurityConfiguration.
              type: object
              properties:
                enforce: &level
                  type: string
                  enum: [privileged, baseline, restricted, ""]
                enforce-version: &version
                  type: string
                  pattern: '^(latest|v1\.(0|[1-9][0-9]*))?$'
                audit: *level
                audit-version: *version
                warn: *level
                warn-version: *version
            exemptions:
              description: Requests that are not judged. Each name is matched exactly.
              type: object
              properties:
                usernames: &names
                  type: array
                  items:
                    type: string
                    minLength: 1
                groups: *names
                runtimeClasses: *names
                runtimeClassNames: *names # an older spelling, still in wide use
                namespaces: *names
            labelsOnlyTighten:
              description: A pod must meet the defaults as well as its namespace's labels.
              type: boolean
  targets:
    - target: admission.k8s.gatekeeper.sh
