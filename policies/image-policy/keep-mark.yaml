# For `kubectl apply`, not for a bundle. A pod's annotations can also be changed through its status
# and its binding, which the webhooks leave alone so that nodes and schedulers never wait for them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: regate-keep-failed-open-mark
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods/status, pods/binding, bindings]
  variables:
    - name: mark
      expression: object.metadata.?annotations[?"alpha.image-policy.k8s.io/failed-open"].orValue("")
    - name: oldMark
      expression: >-
        oldObject == null ? ""
        : oldObject.metadata.?annotations[?"alpha.image-policy.k8s.io/failed-open"].orValue("")
  validations:
    - expression: variables.mark == variables.oldMark
      message: keep the annotation alpha.image-policy.k8s.io/failed-open as it is, or replace the pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: regate-keep-failed-open-mark
spec:
  policyName: regate-keep-failed-open-mark
  validationActions: [Deny]
