# Stands between the operator and the real Manager, so that tests can count and delay the calls.
# hack/lib/environment.sh fills the image in.
apiVersion: v1
kind: ConfigMap
metadata:
  name: manager-proxy
data:
  config.yaml: '{http: ":5080", stand_in_upstream: "scylla-manager:80"}'
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: manager-proxy
spec:
  selector:
    matchLabels: {app: manager-proxy}
  template:
    metadata:
      labels: {app: manager-proxy}
    spec:
      nodeSelector: {topology.kubernetes.io/zone: zone-1}
      containers:
        - name: proxy
          image: STAND_IN_MANAGER
          args: [--config-file=/mnt/config.yaml]
          readinessProbe:
            tcpSocket: {port: 5080}
            periodSeconds: 2
          volumeMounts: [{name: config, mountPath: /mnt}]
      volumes:
        - {name: config, configMap: {name: manager-proxy}}
---
apiVersion: v1
kind: Service
metadata:
  name: manager-proxy
spec:
  selector: {app: manager-proxy}
  ports: [{port: 80, targetPort: 5080}]
