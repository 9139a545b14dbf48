# The namespace of a study's Jobs, and the right to launch them. See docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: hyperntm
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: launcher
  namespace: hyperntm
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, delete]
  # To report why a Job's pods do not start.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: launcher
  namespace: hyperntm
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: launcher}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: hyperntm-launchers}
