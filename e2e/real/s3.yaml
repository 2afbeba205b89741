# The buckets that real agents back up to. hack/lib/environment.sh fills the image in.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: s3
spec:
  selector:
    matchLabels: {app: s3}
  template:
    metadata:
      labels: {app: s3}
    spec:
      nodeSelector: {topology.kubernetes.io/zone: zone-1}
      containers:
        - name: rclone
          image: S3_IMAGE
          args: [serve, s3, /data, "--addr=:9000", "--auth-key=test-key,test-secret"]
          readinessProbe:
            tcpSocket: {port: 9000}
          volumeMounts:
            - {name: buckets, mountPath: /data/backups, subPath: backups}
            - {name: buckets, mountPath: /data/private, subPath: private}
            - {name: buckets, mountPath: /data/restores, subPath: restores}
            - {name: buckets, mountPath: /data/unused, subPath: unused}
      volumes:
        - {name: buckets, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: s3
spec:
  selector: {app: s3}
  ports: [{port: 9000}]
