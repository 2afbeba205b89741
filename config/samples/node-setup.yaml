# Prepares the nodes labelled scylla.scylladb.com/node-type=scylla: kernel settings, the limit on open
# files, and one disk as XFS. It runs as root on each of them, so read docs/nodes.md first.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: scylla-node-setup
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: scylla-node-setup}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scylla-node-setup}
    spec:
      nodeSelector: {scylla.scylladb.com/node-type: scylla}
      tolerations:
        - {key: scylla-operator.scylladb.com/dedicated, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      hostPID: true
      initContainers:
        - name: set-up
          image: busybox:1.37
          securityContext: {privileged: true}
          env:
            # The disk to format if it is blank, such as /dev/md0. Empty leaves all disks alone.
            - {name: DEVICE, value: ""}
            - {name: MOUNT_POINT, value: /var/lib/persistent-volumes}
          # The script runs among the node's own files, with the node's own tools.
          command: [nsenter, -t, "1", -m, --, sh, -euc]
          args:
            - |
              sysctl -w fs.aio-max-nr=30000000 fs.file-max=9223372036854775807 fs.nr_open=1073741816 \
                fs.inotify.max_user_instances=1200 vm.swappiness=1 vm.vfs_cache_pressure=2000

              mkdir -p /etc/systemd/system/containerd.service.d
              printf '[Service]\nLimitNOFILE=1048576\n' >/etc/systemd/system/containerd.service.d/open-files.conf
              systemctl daemon-reload

              [ -n "$DEVICE" ] || exit 0
              [ -b "$DEVICE" ] || { echo "DEVICE: $DEVICE is no block device" >&2; exit 1; }
              # blkid ends with 2 if it finds nothing. Without -f, mkfs.xfs too refuses a disk in use.
              found=0
              blkid -p "$DEVICE" || found=$?
              [ "$found" != 2 ] || mkfs.xfs "$DEVICE"
              mkdir -p "$MOUNT_POINT"
              mountpoint -q "$MOUNT_POINT" || mount -t xfs -o noatime,prjquota "$DEVICE" "$MOUNT_POINT"
      containers:
        # Keeps the Pod, so that the set-up runs again after a reboot.
        - name: idle
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; sleep 2147483647 & wait"]
          resources:
            requests: {cpu: 1m, memory: 8Mi}
          securityContext:
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
