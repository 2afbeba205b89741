//! A NodeConfig on a virtual machine, which has a kernel, systemd and four NVMe disks of its own.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{DAEMONS, NODE_CONFIG, object};
use crate::harness::{
    self, Api, Controller, Exclusive, cluster_manifest, eventually, name_of, rack, settings,
};
use crate::ring::{is_up, some_rows};

const SHELL: &str = "10.200.0.99:2222";
const MEMBER: &str = "db-dc-a-0";
const DATA: &str = "/var/lib/persistent-volumes";
/// The disks' own names change from boot to boot.
const DISK: &str = "/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_";
const DONE: &str = "the script has ended well";

/// Gives what the script prints.
async fn on_vm(script: &str) -> Result<String> {
    let exchange = async {
        let (mut shell, mut output) = (TcpStream::connect(SHELL).await?, String::new());
        shell.write_all(format!("set -e; {{\n{script}\n}} </dev/null; echo {DONE}\n").as_bytes()).await?;
        shell.shutdown().await?;
        shell.read_to_string(&mut output).await?;
        anyhow::Ok(output)
    };
    let output = tokio::time::timeout(settings().patience, exchange).await??;
    Ok(output
        .trim_end()
        .strip_suffix(DONE)
        .with_context(|| format!("`{script}` failed: {output}"))?
        .trim()
        .to_owned())
}

async fn reboot() -> Result<()> {
    const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";
    let before = on_vm(BOOT_ID).await?;
    on_vm("sync; systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1 reboot --force --force")
        .await?;
    eventually("it has booted again", async || {
        ensure!(tokio::time::timeout(std::time::Duration::from_secs(5), on_vm(BOOT_ID)).await?? != before);
        Ok(())
    })
    .await
}

fn tolerations() -> Value {
    json!([{"key": "vm", "operator": "Exists"}])
}

fn pool(mut spec: Value) -> Value {
    spec["placement"] =
        json!({"nodeSelector": {"kubernetes.io/hostname": "vm"}, "tolerations": tolerations()});
    object(NODE_CONFIG, "pool", spec)
}

fn array_of_nvme_disks() -> Value {
    json!({
        "raids": [{"name": "nvmes", "type": "RAID0", "RAID0": {"devices": {"nameRegex": r"^/dev/nvme\d+n\d+$", "modelRegex": "QEMU"}}}],
        "filesystems": [{"device": "/dev/md/nvmes", "type": "xfs"}],
        "mounts": [{"device": "/dev/md/nvmes", "mountPoint": DATA, "unsupportedOptions": ["prjquota"]}],
    })
}

fn push(list: &mut Value, item: Value) {
    list.as_array_mut().expect("it is a list").push(item);
}

impl Api {
    async fn use_utils_image(&self, image: &str) -> Result<()> {
        self.apply(&object("ScyllaOperatorConfig", "cluster", json!({"scyllaUtilsImage": image})))
            .await
            .map(drop)
    }

    async fn daemon(&self) -> Result<String> {
        let pods = self
            .in_namespace(DAEMONS)
            .list("Pod", "scylla-operator.scylladb.com/node-config-name=pool")
            .await?;
        Ok(name_of(pods.iter().find(|pod| is_up(pod)).context("no daemon runs")?)?.to_owned())
    }

    async fn tuning_log(&self) -> Result<String> {
        self.in_namespace(DAEMONS).pod_log(&self.daemon().await?, "tune", false).await
    }

    /// One Guaranteed member, with a CPU of its own and a volume on the array.
    async fn create_pinned_member(&self) -> Result<()> {
        on_vm(&format!("mkdir {DATA}/a")).await?;
        let on_it = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["vm"]}]}]});
        let volume = json!({
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": self.namespace,
            "local": {"path": format!("{DATA}/a")},
            "nodeAffinity": {"required": on_it},
        });
        self.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": self.namespace}, "spec": volume})).await?;
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        let own = rack(&mut manifest, 0);
        own["resources"] = json!({"limits": {"cpu": "1", "memory": "1Gi"}});
        own["agentResources"] = json!({"limits": {"cpu": "500m", "memory": "100Mi"}});
        own["sidecarResources"] = own["agentResources"].clone();
        (own["placement"], own["storage"]["storageClassName"]) =
            (json!({"tolerations": tolerations()}), json!(self.namespace));
        self.apply(&manifest).await.map(drop)
    }

    async fn is_prepared_and_tuned(&self) -> Result<()> {
        let mounts =
            on_vm(&format!("findmnt -no FSTYPE,OPTIONS {DATA}; findmnt -no FSTYPE /var/lib/spare-disk"))
                .await?;
        ensure!(
            mounts.starts_with("xfs") && mounts.contains("prjquota") && mounts.ends_with("xfs"),
            "{mounts}"
        );
        assert_eq!(on_vm("cat /sys/block/md*/md/level /sys/block/md*/md/raid_disks").await?, "raid0\n2");
        assert_eq!(on_vm("sysctl -n fs.aio-max-nr vm.swappiness").await?, "30000000\n1");
        let limits = on_vm("grep 'open files' /proc/$(pgrep -x scylla)/limits").await?;
        assert_eq!(limits.matches("2097152").count(), 2, "{limits}");

        let cpu: u32 =
            on_vm("sed -n 's/^Cpus_allowed_list:\\s*//p' /proc/$(pgrep -x scylla)/status").await?.parse()?;
        let (log, mask) = (
            self.tuning_log().await?,
            format!("--irq-cpu-mask=0x{:08x} --tune=net --nic=eth0 --tune=disks --dev=nvme", 7 & !(1 << cpu)),
        );
        ensure!(log.contains("Done: Pick the fastest clock") && log.contains(&mask), "{log}");
        let banned = on_vm("tr '\\0' '\\n' </proc/$(pgrep -x irqbalance)/environ | grep BANNED").await?;
        assert_eq!(banned, format!("IRQBALANCE_BANNED_CPUS={:08x}", 1 << cpu));
        Ok(())
    }
}

async fn a_dry_run_changes_nothing(test: &Api, spec: &Value) -> Result<()> {
    let mut spec = spec.clone();
    spec["dryRun"] = true.into();
    test.apply(&pool(spec.clone())).await?;
    test.reports(
        NODE_CONFIG,
        "pool",
        "Degraded",
        &["DiskSetupFailed", "On vm: ", "holds ext4, and is left alone"],
    )
    .await?;
    on_vm(&format!(
        "mkdir /other; echo '{DISK}3 /other ext4 ro' >>/etc/fstab; systemctl daemon-reload; mount /other"
    ))
    .await?;
    eventually("the dry run has every step", async || {
        let steps = test.get(NODE_CONFIG, "pool").await?["status"]["dryRun"][0]["steps"].to_string();
        let words = [
            "RAID 0 array nvmes",
            "has partitions",
            "is mounted on /other",
            "Format /dev/md/nvmes",
            "Mount spare",
            "Set vm.swappiness to 1",
            "clock",
        ];
        ensure!(words.iter().all(|word| steps.contains(word)), "{steps}");
        Ok(())
    })
    .await?;
    let changes = format!(
        "ls -d /sys/block/md* /var/lib/spare* {DATA} /etc/systemd/system/*.mount 2>/dev/null || sysctl -n vm.swappiness"
    );
    assert_eq!(on_vm(&changes).await?, "60");
    Ok(())
}

async fn prepares_and_survives_a_reboot(test: &Exclusive) -> Result<()> {
    ensure!(on_vm("command -v mdadm || command -v mkfs.xfs").await.is_err(), "the Node has tools of its own");
    on_vm(&format!("echo , | sfdisk -q {DISK}2; mkfs.ext4 -q {DISK}3; udevadm settle")).await?;
    let others = format!("for disk in 2 3; do head -c 8M {DISK}$disk | md5sum; done");
    let untouched = on_vm(&others).await?;
    let mut disks = array_of_nvme_disks();
    disks["loopDevices"] = json!([{"name": "spare", "imagePath": "/var/lib/spare.img", "size": "400Mi"}]);
    push(
        &mut disks["filesystems"],
        json!({"device": "/dev/loops/spare", "type": "xfs", "flags": ["-m reflink=0"]}),
    );
    push(&mut disks["mounts"], json!({"device": "spare", "mountPoint": "/var/lib/spare-disk"}));
    let sysctls = [("fs.aio-max-nr", "30000000"), ("fs.nr_open", "2097152"), ("vm.swappiness", "1")];
    let spec = json!({"localDiskSetup": disks, "sysctls": sysctls.map(|(name, value)| json!({"name": name, "value": value}))});

    // This image has no perftune.py.
    test.use_utils_image(&settings().tools_image).await?;
    a_dry_run_changes_nothing(test, &spec).await?;
    test.apply(&pool(spec)).await?;
    test.reports(NODE_CONFIG, "pool", "Degraded", &["TuningFailed", "perftune.py can't be run"]).await?;
    eventually("the disks are set up all the same", async || on_vm(&format!("findmnt {DATA}")).await).await?;
    test.create_pinned_member().await?;
    test.says("db", "Degraded", &["NodeSetupFailed", "NodeConfig pool", "perftune.py"]).await?;
    assert_eq!(test.member(MEMBER).log().await?.starts(), 0);

    let scylla = format!("{}:{}", settings().scylla_repository, settings().scylla_version);
    test.use_utils_image(&std::env::var("PERFTUNE_IMAGE").unwrap_or(scylla)).await?;
    let ready = test.reports(NODE_CONFIG, "pool", "Reconciled", &[]).await?;
    assert_eq!(ready["status"]["nodeStatuses"], json!([{"name": "vm", "tunedNode": true}]));
    test.rolled_out("db").await?;
    test.is_prepared_and_tuned().await?;
    test.member(MEMBER).write_copies(&some_rows(), 1).await?;

    for controller in [Controller::Cluster, Controller::Node] {
        test.stop_controller(controller).await?;
    }
    test.member(MEMBER).call::<Value>("POST", "/storage_service/keyspace_flush/test").await?;
    reboot().await?;
    eventually("ScyllaDB runs again", async || on_vm("pgrep -x scylla").await).await?;
    eventually("the daemon is seen to run", async || test.daemon().await).await?;
    test.is_prepared_and_tuned().await?;
    test.has_rows(MEMBER, &some_rows()).await?;
    assert_eq!(on_vm(&others).await?, untouched);
    test.kubectl(&["delete", "persistentvolume", &test.namespace, "--wait=false"]).await.map(drop)
}

#[tokio::test]
#[cfg_attr(
    any(not(feature = "vm"), feature = "real"),
    ignore = "needs stand-ins, and the local back end on x86-64"
)]
async fn a_node_gets_its_disks_and_tuning_before_its_member_starts_and_again_after_a_reboot() {
    harness::exclusive(async |test| {
        test.forget_node_configs().await?;
        test.with_vm(async || prepares_and_survives_a_reboot(test).await)
            .await
            .and(test.forget_node_configs().await)
    })
    .await;
}

/// An array, a unit, a loop device and a DaemonSet as the Go operator leaves them, on a Node with the mdadm that it needs.
async fn set_up_as_the_go_operator(test: &Api) -> Result<()> {
    let daemons = test.in_namespace(DAEMONS);
    on_vm("dpkg-deb --fsys-tarfile /opt/mdadm*.deb | tar -x --keep-directory-symlink -C /; udevadm control --reload").await?;
    on_vm("truncate -s 400M /var/lib/go.img; unshare -m sh -c 'mount --bind /var /media; losetup -f /media/lib/go.img'").await?;
    test.apply(&pool(json!({"disableOptimizations": true}))).await?;
    test.reports(NODE_CONFIG, "pool", "Ready", &[]).await?;
    let (daemon, disks) = (test.daemon().await?, [0, 1].map(|serial| format!("{DISK}{serial}")));
    let create = [
        "mdadm",
        "--create",
        "--run",
        "/dev/md127",
        "--level=0",
        "--chunk=1024",
        "--homehost=<none>",
        "--name=nvmes",
        "--raid-devices=2",
        &disks[0],
        &disks[1],
    ];
    for command in [&create[..], &["mkfs.xfs", "-K", "/dev/md127"]] {
        daemons.kubectl(&[&["exec", &daemon, "--"], command].concat()).await?;
    }
    let unit = r"var-lib-persistent\x2dvolumes.mount";
    on_vm(&format!(
        r"cd /etc/systemd/system
        printf '%s\n' '[Unit]' 'Description=Managed mount by Scylla Operator' '[Install]' WantedBy=multi-user.target '[Mount]' What=/dev/md127 Where={DATA} Options=X-mount.mkdir,prjquota >'{unit}'
        printf '%s\n' managedUnits: '- {unit}' >.scylla-operator-node-setup.unit-manager-status.yaml
        systemctl daemon-reload; systemctl enable --quiet --now '{unit}'; echo rows >{DATA}/kept"
    ))
    .await?;
    test.mark_as_gos(NODE_CONFIG, "pool", &["DaemonSetControllerProgressing", "NodeSetupvmAvailable"])
        .await?;
    test.reports(NODE_CONFIG, "pool", "Degraded", &["ControlledByGoOperator"]).await?;
    daemons.kubectl(&["delete", "daemonset", "pool-node-daemon", "--cascade=foreground"]).await?;
    let labels = json!({"app.kubernetes.io/name": "scylla-node-config", "scylla-operator.scylladb.com/node-config-name": "pool"});
    let pod = json!({"nodeSelector": {"no": "node"}, "containers": [{"name": "node-setup", "image": settings().tools_image}]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    daemons.apply(&json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "pool-node-setup", "labels": labels}, "spec": spec})).await.map(drop)
}

async fn adopts_without_a_remount(test: &Api) -> Result<()> {
    set_up_as_the_go_operator(test).await?;
    let mut disks = array_of_nvme_disks();
    disks["loopDevices"] = json!([{"name": "go", "imagePath": "/var/lib/go.img", "size": "400Mi"}]);
    push(
        &mut disks["raids"],
        json!({"name": "new", "type": "RAID0", "RAID0": {"devices": {"modelRegex": "NVMe"}}}),
    );
    push(&mut disks["filesystems"], json!({"device": "new", "type": "xfs"}));
    push(&mut disks["mounts"], json!({"device": "new", "mountPoint": "/link/new"}));
    on_vm("ln -s /srv /link").await?;
    test.apply(&pool(json!({"disableOptimizations": true, "localDiskSetup": disks}))).await?;
    let times_mounted = "dmesg | grep -c 'XFS (md127.*Mounting'";
    assert_eq!(on_vm(times_mounted).await?, "1");

    ensure!(test.scylla("takeover --yes").await?.contains("delete DaemonSet pool-node-setup"));
    let status = test.reports(NODE_CONFIG, "pool", "Ready", &[]).await?["status"].to_string();
    ensure!(!status.contains("NodeSetupvm") && !status.contains("Controller"), "{status}");
    ensure!(test.scylla("takeover").await?.contains("Nothing to do"));
    assert_eq!(
        on_vm(&format!("head -1 /etc/systemd/system/var-*.mount; cat {DATA}/kept")).await?,
        "# Written for the NodeConfig pool\nrows"
    );
    assert_eq!(on_vm(times_mounted).await?, "1");
    assert_eq!(on_vm("losetup --all | wc -l; readlink /dev/loops/go").await?, "1\n/dev/loop0");
    eventually("both are mounted at boot, by their UUIDs", async || {
        ensure!(on_vm("cat /etc/systemd/system/*.wants/*.mount | grep -c by-uuid").await? == "2");
        Ok(())
    })
    .await?;

    // Were the daemon needed on this Node, the mounts would now be missing.
    test.delete(NODE_CONFIG, "pool").await?;
    test.in_namespace(DAEMONS).kubectl(&["wait", "pods", "--all", "--for=delete", "--timeout=120s"]).await?;
    reboot().await?;
    on_vm(&format!("findmnt /srv/new; findmnt {DATA}")).await?;
    test.apply(&pool(json!({"disableOptimizations": true, "localDiskSetup": array_of_nvme_disks()}))).await?;
    assert_eq!(test.reports(NODE_CONFIG, "pool", "Ready", &[]).await?["status"]["readyNodes"], 1);
    let refusal = test.patch(NODE_CONFIG, "pool", &json!({"spec": {"dryRun": true}})).await;
    ensure!(refusal.is_err_and(|error| format!("{error:#}").contains("in a second NodeConfig")));
    assert_eq!(
        on_vm(&format!(
            "cat {DATA}/kept; findmnt -no TARGET /srv/new; test ! -e /etc/systemd/system/srv-new.mount"
        ))
        .await?,
        "rows\n/srv/new"
    );
    Ok(())
}

#[tokio::test]
#[cfg_attr(
    any(not(feature = "vm"), feature = "real"),
    ignore = "needs stand-ins, and the local back end on x86-64"
)]
async fn the_go_operators_array_and_unit_are_adopted_without_a_remount() {
    harness::exclusive(async |test| {
        test.forget_node_configs().await?;
        test.with_vm(async || adopts_without_a_remount(test).await)
            .await
            .and(test.forget_node_configs().await)
    })
    .await;
}
