use serde_json::json;

use super::*;

const CLUSTER: &str = "\
apiVersion: scylla.scylladb.com/v1
kind: ScyllaCluster
metadata:
  name: db
spec:
  version: 2026.1.3
  developerMode: true
  datacenter:
    name: dc
    racks:
      - name: a
        members: 3
        storage: {capacity: 1Gi}
        resources:
          limits: {cpu: 1, memory: 1Gi}
";

fn read(input: impl AsRef<[u8]>) -> Result<Vec<Value>, String> {
    let mut manifests = Manifests::default();
    manifests.read("db.yaml", input.as_ref()).map_err(|mistakes| mistakes.to_string())?;
    Ok(manifests.clusters().iter().map(|cluster| cluster.object().clone()).collect())
}

#[test]
fn manifests_can_be_held_across_an_await() {
    fn is_shareable(_: impl Send + Sync) {}
    is_shareable(Manifests::default());
}

#[test]
fn defaults_are_filled_in() {
    let spec = &read(CLUSTER).unwrap()[0]["spec"];
    assert_eq!(spec["agentVersion"], "latest");
    assert_eq!(spec["datacenter"]["racks"][0]["agentResources"]["requests"]["cpu"], "50m");
}

#[test]
fn files_as_people_and_tools_write_them_mean_the_same() {
    let as_item = format!("- {}", CLUSTER.replace('\n', "\n  "));
    let utf16: Vec<u8> = format!("\u{feff}{CLUSTER}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spellings = [
        format!("\u{feff}{}", CLUSTER.replace('\n', "\r\n")),
        format!(
            "---\n# Source: empty.yaml\n---\napiVersion: v1\nkind: Service\nkind: Service\n---\n\u{feff}{CLUSTER}...\n---\n"
        ),
        format!("apiVersion: v1\nkind: List\nitems:\n{as_item}"),
        as_item,
        format!("{:#}", read(CLUSTER).unwrap()[0]).replace("  ", "\t"),
        CLUSTER.replace("true", "yes").replace("members: 3", "members: 0x3\n        placement:"),
        CLUSTER
            .replace("{capacity: 1Gi}", "{<<: [{capacity: &size 1Gi}, {capacity: 2Gi}]}")
            .replace("memory: 1Gi", "memory: *size"),
    ];
    for input in spellings.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(read(&input), read(CLUSTER), "{}", String::from_utf8_lossy(&input));
    }
}

#[test]
fn a_mistake_has_its_line_its_field_and_a_fix() {
    for (good, bad, expected) in [
        (
            "members:",
            "member:",
            "db.yaml:12: spec.datacenter.racks[0].member: there is no such field: write members",
        ),
        (
            "limits: {",
            "limit: {",
            "db.yaml:15: spec.datacenter.racks[0].resources.limit: there is no such field: write limits",
        ),
        (
            "members: 3",
            "members: '3'",
            "db.yaml:12: spec.datacenter.racks[0].members: must be a whole number",
        ),
        ("members: 3", "members: -1", "db.yaml:12: spec.datacenter.racks[0].members: is -1"),
        ("2026.1.3", "6.2", "db.yaml:6: spec.version: must be text: put it in quotes"),
        ("name: a", "name: no", "db.yaml:11: spec.datacenter.racks[0].name: must be text"),
        (
            "cpu: 1",
            "cpu: 0.5",
            "db.yaml:15: spec.datacenter.racks[0].resources.limits.cpu: must be a whole number or text",
        ),
        (
            "capacity: 1Gi",
            "capacity: 20GB",
            "db.yaml:13: spec.datacenter.racks[0].storage.capacity: \"20GB\"",
        ),
        ("  version: 2026.1.3\n", "", "db.yaml:5: spec.version:"),
        ("developerMode: true", "version: x", "db.yaml:7: \"version\" is already set on line 6"),
        (
            "  name: db",
            "  nmae: db",
            "db.yaml:3: metadata.name: is missing: add it\ndb.yaml:4: metadata.nmae:",
        ),
        (".com/v1", ".com/v2", "db.yaml:1: apiVersion: write scylla.scylladb.com/v1"),
        ("    name: dc", "\tname: dc", "db.yaml:9: not valid YAML"),
        ("name: db", "name: {{ .Release.Name }}", "db.yaml:4: a key must be text"),
    ] {
        let said = read(CLUSTER.replace(good, bad)).unwrap_err();
        assert!(said.starts_with(expected), "{said}");
    }
    let twice = read(format!("{CLUSTER}---\n{CLUSTER}")).unwrap_err();
    assert_eq!(twice, "db.yaml:20: metadata.name: this cluster is already at db.yaml:1: keep one");
}

#[test]
fn input_past_the_limits_is_refused() {
    let endless = Manifests::default().read("-", std::io::repeat(b' ')).unwrap_err();
    assert!(endless.to_string().contains("larger than 4 MiB"));
    assert!(read("- ".repeat(100_000)).unwrap_err().contains("nested more than 64 deep"));
    assert!(read("[".repeat(100_000)).is_err());
    let chain = |each: &dyn Fn(usize) -> String| {
        (1..100).fold("a0: &a0 x\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [{}]\n", each(n - 1)))
    };
    assert!(read(chain(&|n| format!("*a{n}, ").repeat(9))).unwrap_err().contains("aliases"));
    assert!(read(chain(&|n| format!("*a{n}"))).unwrap_err().contains("nested"));
}

#[test]
fn no_mangled_file_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let refused = (0..300).filter(|_| {
        let mut bytes = CLUSTER.as_bytes().to_vec();
        for _ in 0..3 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice(*b"&*[]{}:-\n <!|\"\xff0").unwrap();
        }
        read(bytes).is_err()
    });
    assert!(refused.count() > 250);
}

#[test]
fn an_edit_that_the_crd_forbids_is_a_mistake() {
    let edit = |good: &str, bad: &str, status: Value| {
        let (mut manifests, mut stored) = (Manifests::default(), read(CLUSTER).unwrap().remove(0));
        stored["status"] = status;
        manifests.read("db.yaml", CLUSTER.replace(good, bad).as_bytes()).unwrap();
        let manifest = &manifests.clusters()[0];
        manifest.check_edit(&stored, manifest.object()).map_err(|mistakes| mistakes.to_string())
    };
    assert!(
        edit("name: dc", "name: other", json!({}))
            .unwrap_err()
            .starts_with("db.yaml:9: spec.datacenter.name:")
    );
    let stale = json!({"racks": {"a": {"stale": true}}});
    assert!(edit("name: a", "name: b", stale).unwrap_err().contains("while its status is stale"));
    assert_eq!(edit("developerMode: true", "developerMode: false", json!({})), Ok(()));
    assert!(edit("name: a", "name: b", json!({})).unwrap_err().contains("rack a: can't be removed"));
    assert!(edit("capacity: 1Gi", "capacity: 512Mi", json!({})).unwrap_err().contains("can't go below"));
    assert_eq!(
        edit("capacity: 1Gi", "capacity: 512Mi", json!({"racks": {"a": {"capacity": "512Mi"}}})),
        Ok(())
    );
}
