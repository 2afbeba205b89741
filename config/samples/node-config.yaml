# Joins the local NVMe disks of the labelled Nodes, mounts them as XFS, and tunes those Nodes for ScyllaDB.
apiVersion: scylla.scylladb.com/v1alpha1
kind: NodeConfig
metadata:
  name: scylla
spec:
  # Read status.dryRun, and then remove this line.
  dryRun: true
  placement:
    nodeSelector:
      scylla.scylladb.com/node-type: scylla
    tolerations:
      - {key: scylla-operator.scylladb.com/dedicated, operator: Exists, effect: NoSchedule}
  localDiskSetup:
    raids:
      - name: nvmes
        type: RAID0
        RAID0:
          devices:
            nameRegex: ^/dev/nvme\d+n\d+$
            # On EC2. Without it, a blank EBS volume would be taken too.
            modelRegex: Instance Storage
    filesystems:
      - {device: /dev/md/nvmes, type: xfs}
    mounts:
      - {device: /dev/md/nvmes, mountPoint: /var/lib/persistent-volumes, unsupportedOptions: [prjquota]}
  sysctls:
    - {name: fs.aio-max-nr, value: "30000000"}
    - {name: fs.file-max, value: "9223372036854775807"}
    - {name: fs.nr_open, value: "1073741816"}
    - {name: fs.inotify.max_user_instances, value: "1200"}
    - {name: vm.swappiness, value: "1"}
    - {name: vm.vfs_cache_pressure, value: "2000"}
