//! ScyllaRoles, and the superuser.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reconcile_core::Resource;
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::schema::{KEYSPACE, ROLE};
use serde_json::{Value, json};
use simulator::Model;

use crate::leaving::ring_of;

/// Runs to rest after a crash at each write in turn, and holds each ending to `check`. Goes on from the last.
pub fn after_any_crash(model: &mut Model, check: impl Fn(&Model)) {
    for writes in 1.. {
        let mut own = model.clone();
        let was_killed = own.reconcile_schema(writes) == writes;
        own.reconcile_schema(usize::MAX);
        check(&own);
        assert_eq!(own.reconcile_schema(usize::MAX), 0, "it writes at rest, after a crash at write {writes}");
        if !was_killed {
            return *model = own;
        }
    }
}

/// `Status Reason: message`
pub fn readiness(model: &Model, resource: Resource, name: &str) -> String {
    let ready = &model.schema.objects[&(resource.kind, name.to_owned())]["status"]["conditions"][0];
    let [status, reason, message] =
        ["status", "reason", "message"].map(|field| ready[field].as_str().unwrap());
    format!("{status} {reason}: {message}")
}

fn stored(model: &Model, secret: &str, key: &str) -> String {
    let encoded = model.store.get(Kind::Secret, secret).unwrap()["data"][key].as_str().unwrap();
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

fn login_works(model: &Model, secret: &str) -> bool {
    model.schema.roles.lets_in(&stored(model, secret, "username"), &stored(model, secret, "password"))
}

fn set_login(model: &mut Model, secret: &str, login: [&str; 2]) {
    let [username, password] = login.map(|text| BASE64_STANDARD.encode(text));
    model.store.remove(Kind::Secret, secret);
    model
        .store
        .create(Kind::Secret.named(secret), json!({"data": {"username": username, "password": password}}));
}

fn with_shop() -> Model {
    let mut model = ring_of(1, 1);
    model.declare(KEYSPACE, "shop", json!({"replication": {"dc": 1}}));
    model.reconcile_schema(usize::MAX);
    model
}

fn grant(permission: &str) -> Value {
    json!([{"keyspace": "shop", "permissions": [permission]}])
}

#[test]
fn a_role_is_made_changed_rotated_and_dropped_whatever_write_a_crash_follows() {
    let mut model = with_shop();
    let before = model.schema.roles.rows("roles");
    model.declare(ROLE, "app", json!({"grants": grant("Modify"), "serviceLevel": {"timeout": "2s"}}));
    after_any_crash(&mut model, |own| {
        assert!(login_works(own, "app") && own.schema.roles.allows("app", "MODIFY", "data/shop/rows"));
        assert!(readiness(own, ROLE, "app").starts_with("True"));
    });
    let first = stored(&model, "app", "password");
    // One by hand, and one as ScyllaDB gives it to the table's creator.
    model.schema.execute("GRANT DROP ON KEYSPACE shop TO app").unwrap();
    model.schema.execute("GRANT MODIFY ON TABLE shop.rows TO app").unwrap();

    model.declare(ROLE, "app", json!({"grants": grant("Select"), "passwordRotation": "1"}));
    after_any_crash(&mut model, |own| {
        let may = |permission| own.schema.roles.allows("app", permission, "data/shop/rows");
        assert_eq!(["SELECT", "MODIFY", "DROP"].map(may), [true, false, true]);
        assert!(login_works(own, "app") && !own.schema.roles.lets_in("app", &first));
        assert_eq!(own.schema.roles.rows("service_levels_v2"), Some(vec![]));
    });
    let told = format!("{:?}{:?}", model.trace, model.schema.objects);
    assert!(
        !told.contains(&first) && !told.contains(&stored(&model, "app", "password")) && !told.contains("$6$")
    );

    model.delete_declared(ROLE, "app");
    after_any_crash(&mut model, |own| {
        assert_eq!((own.schema.roles.rows("roles"), own.schema.objects.len()), (before.clone(), 1))
    });
}

#[test]
fn a_role_that_someone_else_made_is_neither_changed_nor_dropped() {
    let mut model = with_shop();
    model.schema.execute("CREATE ROLE theirs WITH LOGIN = true AND PASSWORD = 'own'").unwrap();
    let before = model.schema.roles.clone();
    for name in ["theirs", "admin"] {
        model.declare(ROLE, name, json!({"grants": grant("All")}));
        model.reconcile_schema(usize::MAX);
        assert!(readiness(&model, ROLE, name).starts_with("False RoleExists"));
        model.delete_declared(ROLE, name);
        model.reconcile_schema(usize::MAX);
    }
    assert_eq!((&model.schema.roles, model.schema.objects.len()), (&before, 1));
}

#[test]
fn names_and_passwords_stay_text_and_what_is_missing_is_waited_for() {
    let (mut model, name, password) =
        (with_shop(), "x' WITH SUPERUSER = true; --", "' AND SUPERUSER = true AND a = 'é");
    let grants = json!([{"keyspace": "later", "permissions": ["Select"]}]);
    model.declare(ROLE, "app", json!({"name": name, "passwordSecret": "given", "grants": grants}));
    model.reconcile_schema(usize::MAX);
    assert!(readiness(&model, ROLE, "app").starts_with("False WaitingForSecret"));
    set_login(&mut model, "given", ["", &format!("{password}\n")]);
    model.reconcile_schema(usize::MAX);
    assert!(readiness(&model, ROLE, "app").starts_with("False WaitingForSchema"));
    assert!(model.schema.roles.lets_in(name, password) && !model.schema.roles.allows(name, "DROP", "data"));
    model.declare(KEYSPACE, "later", json!({"replication": {"dc": 1}}));
    model.reconcile_schema(usize::MAX);
    assert!(readiness(&model, ROLE, "app").starts_with("True"));
}

#[test]
fn no_crash_and_no_second_edit_locks_the_superuser_out() {
    let mut start = with_shop();
    assert!(login_works(&start, "db-superuser") && login_works(&start, "db-manager-login"));
    for (first, second) in [(["admin", "one"], ["admin", "two"]), (["root", "one"], ["admin", "two"])] {
        for writes in 1..5 {
            let mut model = start.clone();
            set_login(&mut model, "db-superuser", first);
            model.reconcile_schema(writes);
            set_login(&mut model, "db-superuser", second);
            after_any_crash(&mut model, |own| {
                assert!(login_works(own, "db-superuser") && login_works(own, "db-superuser-applied"));
                assert!(
                    !own.schema.roles.lets_in(first[0], first[1]),
                    "{first:?} still works after {writes} writes"
                );
            });
        }
    }
    start.schema.execute("ALTER ROLE admin WITH PASSWORD = 'by hand'").unwrap();
    start.reconcile_schema(usize::MAX);
    start.settle();
    start.assert_says("Degraded", &["SuperuserUnusable", "db-superuser"]);
    set_login(&mut start, "db-superuser", ["admin", "by hand"]);
    start.reconcile_schema(usize::MAX);
    start.settle();
    assert!(start.is_rolled_out() && login_works(&start, "db-superuser-applied"));
}

#[test]
fn the_secret_has_a_login_that_works_through_a_new_name_a_collision_and_a_pause() {
    let mut model = with_shop();
    model.declare(ROLE, "app", json!({}));
    model.reconcile_schema(usize::MAX);
    let first = stored(&model, "app", "password");
    model.declare(ROLE, "app", json!({"secretName": "db-superuser"}));
    after_any_crash(&mut model, |own| assert!(login_works(own, "app") && login_works(own, "db-superuser")));
    model.declare(ROLE, "app", json!({"secretName": "new"}));
    after_any_crash(&mut model, |own| {
        assert_eq!(
            (stored(own, "new", "password"), own.store.get(Kind::Secret, "app")),
            (first.clone(), None)
        );
    });
    model.declare(ROLE, "app", json!({"secretName": "new", "passwordRotation": "1"}));
    for is_paused in [true, false] {
        model.set("paused", is_paused);
        after_any_crash(&mut model, |own| {
            assert!(login_works(own, "new") && (stored(own, "new", "password") == first) == is_paused);
        });
    }
}

#[test]
fn a_grant_is_revoked_whatever_else_is_refused_or_missing() {
    for (obstacle, reason) in [
        (json!({"memberOf": ["app"]}), "RequestFailed"),
        (json!({"passwordSecret": "none"}), "WaitingForSecret"),
    ] {
        let mut model = with_shop();
        model.declare(ROLE, "app", json!({"grants": grant("Modify")}));
        model.reconcile_schema(usize::MAX);
        model.declare(ROLE, "app", obstacle);
        model.reconcile_schema(usize::MAX);
        assert!(!model.schema.roles.allows("app", "MODIFY", "data/shop"), "{reason}");
        assert!(readiness(&model, ROLE, "app").starts_with(&format!("False {reason}")), "{reason}");
    }
}

#[test]
fn managers_role_is_no_objects_to_take() {
    let mut model = with_shop();
    model.declare(ROLE, "scylla-manager-dc", json!({}));
    model.reconcile_schema(usize::MAX);
    assert!(readiness(&model, ROLE, "scylla-manager-dc").starts_with("False NameCollision"));
    assert!(login_works(&model, "db-manager-login"));
}
