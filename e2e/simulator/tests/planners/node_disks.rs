//! The disk planner of a NodeConfig, on Nodes whose disks are in every kind of use.

use reconcile_core::decide_now;
use reconcile_core::scylla::node_config::host::disks::{
    self, Action, Content, Device, Disks, Entry, Mounted, PathKind, Question, Unit,
};
use reconcile_core::scylla::node_config::host::{Member, Setup, Volume};
use serde_json::{Value, json};

const POINT: &str = "/var/lib/persistent-volumes";
const UNIT: &str = r"var-lib-persistent\x2dvolumes.mount";

fn setup(disks: Value) -> Setup {
    Setup::parse("pool", &serde_json::from_value(json!({"localDiskSetup": disks})).unwrap()).unwrap()
}

fn on_an_array() -> Setup {
    setup(json!({
        "raids": [{"name": "nvmes", "type": "RAID0", "RAID0": {"devices": {"nameRegex": "^/dev/nvme"}}}],
        "filesystems": [{"device": "/dev/md/nvmes", "type": "xfs"}],
        "mounts": [{"device": "nvmes", "mountPoint": POINT}],
    }))
}

fn on_one_disk() -> Setup {
    setup(
        json!({"filesystems": [{"device": "/dev/nvme0", "type": "xfs"}], "mounts": [{"device": "/dev/nvme0", "mountPoint": POINT}]}),
    )
}

fn holds(kind: &str, label: &str) -> Content {
    Content::Signature { kind: kind.into(), label: label.into(), uuid: label.into() }
}

fn node(contents: &[Content]) -> Disks {
    let mut disks = Disks::default();
    for (index, content) in contents.iter().enumerate() {
        let path = format!("/dev/nvme{index}");
        disks
            .devices
            .insert(path.clone(), Device { number: path.clone(), sector_bytes: 512, ..Device::default() });
        disks.contents.insert(path, content.clone());
    }
    disks
}

fn mount(disks: &mut Disks, device: &str, point: &str) {
    disks
        .mounts
        .push(Mounted { point: point.into(), volume: Volume { device: device.into(), root: "/".into() } });
}

fn put(disks: &mut Disks, path: &str, kind: PathKind) {
    disks.paths.insert(path.into(), Entry { real: path.into(), kind });
}

/// Takes up to `limit` steps. Gives them, and the problems that are left.
fn run_for(limit: usize, setup: &Setup, disks: &mut Disks) -> (Vec<Action>, String) {
    let mut taken = Vec::new();
    loop {
        let answer = |disks: &mut Disks, questions: Vec<Question>| {
            for question in questions {
                let Question::Path(path) = question else { panic!("{question:?} is about no device") };
                put(disks, &path, PathKind::Missing);
            }
        };
        let plan = decide_now(disks, |disks| disks::plan(setup, disks), answer).unwrap();
        match plan.steps.into_iter().next().filter(|_| taken.len() < limit) {
            Some(step) => {
                disks.pretend(&step.action);
                taken.push(step.action);
            }
            None => return (taken, plan.problems.into_iter().map(|note| note.message).collect()),
        }
    }
}

fn run(setup: &Setup, disks: &mut Disks) -> (Vec<Action>, String) {
    let outcome = run_for(30, setup, disks);
    assert!(outcome.0.len() < 30, "{outcome:#?}");
    outcome
}

#[track_caller]
fn refuses(setup: &Setup, mut disks: Disks, words: &str) {
    let (taken, problems) = run(setup, &mut disks);
    assert!(taken.is_empty() && problems.contains(words), "{taken:?} {problems}");
}

fn reboot(disks: &mut Disks) {
    disks.mounts.retain(|mounted| mounted.point != POINT);
    disks.devices.remove("/dev/md/nvmes");
    disks.devices.values_mut().for_each(|device| device.holders.retain(|holder| holder != "/dev/md/nvmes"));
}

#[test]
fn no_disk_that_is_used_or_holds_anything_is_written_to_whenever_the_node_reboots() {
    let mut mounted = 0;
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let uses = Vec::from_iter((0..random.usize(1..5)).map(|_| random.usize(..14)));
        let mut disks = node(&vec![Content::Blank; uses.len()]);
        for (path, used) in Vec::from_iter(disks.devices.keys().cloned()).iter().zip(&uses) {
            let device = disks.devices.get_mut(path).unwrap();
            match used {
                0 => device.has_partitions = true,
                1 => device.holders.push("/dev/dm-0".into()),
                2 => device.is_read_only = true,
                3 => mount(&mut disks, path, "/mnt"),
                4 => _ = disks.contents.insert(path.clone(), holds("ext4", "")),
                5 => _ = disks.contents.insert(path.clone(), holds("linux_raid_member", "others")),
                6 => _ = disks.contents.insert(path.clone(), Content::Unreadable("I/O error".into())),
                _ => {}
            }
        }
        let mut blank = Vec::from_iter(
            disks.devices.keys().zip(&uses).filter(|(_, used)| **used > 6).map(|(path, _)| path.clone()),
        );
        let setup = if random.bool() { on_an_array() } else { on_one_disk() };
        let mut taken = Vec::new();
        for _ in 0..random.usize(..4) {
            taken.extend(run_for(random.usize(..5), &setup, &mut disks).0);
            reboot(&mut disks);
        }
        let (last, problems) = run(&setup, &mut disks);
        blank.push("/dev/md/nvmes".into());
        for action in taken.iter().chain(&last) {
            let written = match action {
                Action::CreateArray { disks, .. } => disks.as_slice(),
                Action::Format { device, .. } => std::slice::from_ref(device),
                _ => &[],
            };
            for device in written {
                let index = blank.iter().position(|own| own == device);
                blank.remove(index.unwrap_or_else(|| panic!("seed {seed}: {action:?} destroys data")));
            }
        }
        let is_mounted = disks.mounts.iter().any(|own| own.point == POINT);
        assert_eq!(is_mounted, problems.is_empty(), "seed {seed}: {problems}");
        mounted += usize::from(is_mounted);
    }
    assert!(mounted > 500, "{mounted}");
}

#[test]
fn an_array_is_not_made_narrower_for_a_disk_that_only_holds_data() {
    refuses(&on_an_array(), node(&[Content::Blank, holds("ext4", "")]), "/dev/nvme1 holds ext4");
    refuses(&on_an_array(), node(&[]), "No blank disk matches");
}

#[test]
fn an_array_that_exists_is_never_rebuilt() {
    let member = holds("linux_raid_member", "host:nvmes");
    let mut disks = node(&[member.clone(), Content::Blank]);
    assert_eq!(
        run(&on_an_array(), &mut disks).0[0],
        Action::Assemble { name: "nvmes".into(), disks: vec!["/dev/nvme0".into()] }
    );

    refuses(&on_an_array(), node(&[member.clone(), holds("linux_raid_member", "nvmes")]), "Several arrays");
    for (level, is_empty, words) in [("", true, "does not run"), ("raid1", false, "not RAID 0")] {
        let mut disks = node(&[member.clone(), Content::Blank]);
        disks.devices.insert(
            "/dev/md127".into(),
            Device { raid_level: Some(level.into()), is_empty, ..Device::default() },
        );
        disks.devices.get_mut("/dev/nvme0").unwrap().holders.push("/dev/md127".into());
        refuses(&on_an_array(), disks, words);
    }
}

#[test]
fn a_stopped_array_is_found_on_disks_that_no_longer_match() {
    let member = holds("linux_raid_member", "nvmes");
    for (first, all) in [(member.clone(), vec!["/dev/nvme0", "/dev/sdb"]), (Content::Blank, vec!["/dev/sdb"])]
    {
        let mut disks = node(&[first]);
        for (path, content) in
            [("/dev/sdb", member.clone()), ("/dev/sdc", Content::Unreadable("hangs".into()))]
        {
            disks.devices.insert(path.into(), Device { number: path.into(), ..Device::default() });
            disks.contents.insert(path.into(), content);
        }
        let (taken, problems) = run(&on_an_array(), &mut disks);
        let whole =
            Action::Assemble { name: "nvmes".into(), disks: all.into_iter().map(String::from).collect() };
        assert_eq!((&taken[0], &*problems), (&whole, ""));
    }
}

#[test]
fn a_mounted_disk_is_followed_when_its_name_goes_to_another() {
    let link = |disks: &mut Disks, real: &str| {
        disks
            .paths
            .insert("/dev/disk/by-uuid/data".into(), Entry { real: real.into(), kind: PathKind::Other });
    };
    let mut before = node(&[holds("xfs", "data"), Content::Blank]);
    link(&mut before, "/dev/nvme0");
    run(&on_one_disk(), &mut before);
    let swapped = Disks { units: before.units, ..node(&[Content::Blank, holds("xfs", "data")]) };

    let mut disks = swapped.clone();
    link(&mut disks, "/dev/nvme1");
    let mounted = Action::Mount { unit: UNIT.into(), point: POINT.into(), device: "/dev/nvme1".into() };
    assert_eq!(run(&on_one_disk(), &mut disks), (vec![mounted], String::new()));

    // Once that filesystem is gone, as from a wiped disk, the name counts again.
    let (taken, _) = run(&on_one_disk(), &mut swapped.clone());
    assert!(matches!(&taken[0], Action::Format { device, .. } if device == "/dev/nvme0"), "{taken:?}");
}

#[test]
fn no_mount_covers_another_or_an_image() {
    let inner = format!("{POINT}/inner");
    let mounts =
        json!([{"device": "/dev/nvme1", "mountPoint": inner}, {"device": "/dev/nvme0", "mountPoint": POINT}]);
    let mut disks = node(&[holds("xfs", ""), holds("xfs", "")]);
    let mut covering = disks.clone();
    assert_eq!(run(&setup(json!({"mounts": mounts})), &mut disks).1, "");
    assert_eq!(Vec::from_iter(disks.mounts.iter().map(|own| &*own.point)), [POINT, &inner]);

    mount(&mut covering, "/dev/nvme1", &inner);
    refuses(&on_one_disk(), covering, &format!("would hide the one on {inner}"));

    let image = json!({"name": "a", "imagePath": format!("{POINT}/a.img"), "size": "1Gi"});
    let spec = json!({"localDiskSetup": {"loopDevices": [image], "mounts": mounts}});
    let mistake = Setup::parse("pool", &serde_json::from_value(spec).unwrap()).unwrap_err();
    assert_eq!(mistake.field, "spec.localDiskSetup.loopDevices[0].imagePath");
}

#[test]
fn a_mount_hides_nothing_and_takes_nobodys_place() {
    let formatted = || node(&[holds("xfs", ""), holds("xfs", "")]);
    let mut disks = formatted();
    put(&mut disks, POINT, PathKind::Other);
    refuses(&on_one_disk(), disks, "would hide");

    let mut disks = formatted();
    run(&on_one_disk(), &mut disks);
    reboot(&mut disks);
    put(&mut disks, POINT, PathKind::Other);
    refuses(&on_one_disk(), disks, "would hide");

    let mut disks = formatted();
    mount(&mut disks, "/dev/nvme1", POINT);
    refuses(&on_one_disk(), disks, "Another device");

    let mut disks = formatted();
    disks.units.insert(
        UNIT.into(),
        Unit { text: "Description=Managed mount by Scylla Operator".into(), is_enabled: true },
    );
    refuses(&on_one_disk(), disks.clone(), "someone else's");
    mount(&mut disks, "/dev/nvme0", POINT);
    assert_eq!(run(&on_one_disk(), &mut disks), (vec![], String::new()));
    disks.go_units = disks::go_units(&format!("managedUnits:\n- {UNIT}\n"));
    assert!(matches!(run(&on_one_disk(), &mut disks).0[..], [Action::WriteUnit { .. }]));
}

#[test]
fn a_member_that_got_the_folder_under_the_mount_is_found() {
    let mut disks = node(&[Content::Blank]);
    mount(&mut disks, "boot", "/");
    disks.mounts.push(Mounted {
        point: "/var".into(),
        volume: Volume { device: "boot".into(), root: "/deploy/var".into() },
    });
    run(&on_one_disk(), &mut disks);
    for (device, root, is_early) in [
        ("/dev/nvme0", "/a", false),
        ("boot", "/srv/a", false),
        ("boot", "/deploy/var/lib/persistent-volumes/a", true),
    ] {
        let volume = Volume { device: device.into(), root: root.into() };
        disks.members = vec![Member { pod: "db-0".into(), volume, ..Member::default() }];
        assert_eq!(
            run(&on_one_disk(), &mut disks).1.contains("Pod db-0 got its volume before"),
            is_early,
            "{root}"
        );
    }
}

#[test]
fn a_file_that_is_no_image_is_left_alone_and_an_array_waits_for_all_its_loop_devices() {
    let image = |name: &str| json!({"name": name, "imagePath": format!("/{name}.img"), "size": "1Gi"});
    let array = json!({"name": "both", "type": "RAID0", "RAID0": {"devices": {"nameRegex": "^/dev/loops/"}}});
    let setup = setup(json!({"loopDevices": [image("a"), image("b")], "raids": [array]}));
    let mut disks = node(&[Content::Blank]);
    put(&mut disks, "/b.img", PathKind::File { bytes: 1234 });
    let (taken, problems) = run(&setup, &mut disks);
    assert!(taken.len() == 3 && problems.contains("/b.img is not a file of 1Gi"), "{taken:?} {problems}");

    put(&mut disks, "/b.img", PathKind::Missing);
    let both = Action::CreateArray { name: "both".into(), disks: vec!["/a.img".into(), "/b.img".into()] };
    assert_eq!(run(&setup, &mut disks).0.last(), Some(&both));
}

#[test]
fn what_the_go_operator_stored_cannot_break_out_of_a_unit() {
    for (point, option) in [
        ("/a\nWhat=/dev/sda", "ro"),
        ("/a", "ro\n[Unit]"),
        ("/a/../etc", "ro"),
        ("/", "ro"),
        ("a", "ro"),
        ("/%h", "ro"),
    ] {
        let spec = json!({"localDiskSetup": {"mounts": [{"device": "a", "mountPoint": point, "unsupportedOptions": [option]}]}});
        let mistake = Setup::parse("pool", &serde_json::from_value(spec).unwrap()).unwrap_err();
        assert!(mistake.field.starts_with("spec.localDiskSetup.mounts[0]."), "{mistake}");
    }
}
