# All that st needs in the namespace of its workers. Bind it to whoever runs st; the pods themselves need no rights.
#
#   kubectl --namespace agents apply --filename role.yaml
#   kubectl --namespace agents create rolebinding st --role=st --user=NAME
#
# Whoever may make a Job can read each Secret of its namespace through it, so give the workers a namespace of their own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: st
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # kubectl asks with `get` for a WebSocket, and with `create` otherwise.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # Only an event tells that a quota has refused a pod, or that a volume is missing.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
