//! Roles, what they are granted, and service levels. There is no I/O here.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha_crypt::{PasswordHashRef, PasswordHasher, PasswordVerifier, ShaCrypt};

use super::statement::{Parsed, Parser};

#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Roles {
    /// Of two copies, the one with more changes wins.
    revision: u64,
    roles: BTreeMap<String, Role>,
    service_levels: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
struct Role {
    can_login: bool,
    is_superuser: bool,
    hash: Option<String>,
    member_of: BTreeSet<String>,
    /// By resource, such as `data/shop`.
    permissions: BTreeMap<String, BTreeSet<String>>,
    service_level: Option<String>,
}

fn hash(password: &str) -> Option<String> {
    let hash =
        ShaCrypt::SHA512.hash_password_with_salt(password.as_bytes(), &fastrand::u64(..).to_be_bytes());
    hash.ok().map(|hash| hash.to_string())
}

impl Roles {
    /// A ring gets its superuser at its first boot, and that one its password at the first with passwords.
    pub fn boot(&mut self, (name, given): &(String, Option<String>), has_passwords: bool) {
        if !self.roles.values().any(|role| role.is_superuser) {
            self.roles.insert(name.clone(), Role { can_login: true, is_superuser: true, ..Role::default() });
            self.revision += 1;
        }
        let lacks_password = has_passwords && self.roles.values().all(|role| role.hash.is_none());
        if let Some(role) = self.roles.get_mut(name).filter(|_| lacks_password) {
            role.hash = given.clone().or_else(|| hash("cassandra"));
            self.revision += 1;
        }
    }

    pub fn lets_in(&self, name: &str, password: &str) -> bool {
        let hash = self.roles.get(name).filter(|role| role.can_login).and_then(|role| role.hash.as_ref());
        let hash = hash.and_then(|hash| PasswordHashRef::new(hash).ok());
        hash.is_some_and(|hash| ShaCrypt::SHA512.verify_password(password.as_bytes(), hash).is_ok())
    }

    /// Whether the role, or one that it is a member of, passes.
    fn any_of(&self, name: &str, test: &impl Fn(&str, &Role) -> bool) -> bool {
        let passes =
            |role: &Role| test(name, role) || role.member_of.iter().any(|own| self.any_of(own, test));
        self.roles.get(name).is_some_and(passes)
    }

    pub fn allows(&self, name: &str, permission: &str, resource: &str) -> bool {
        let covers = |own: &String| format!("{resource}/").starts_with(&format!("{own}/"));
        self.any_of(name, &|_, role| {
            role.is_superuser
                || role.permissions.iter().any(|(on, held)| covers(on) && held.contains(permission))
        })
    }

    /// For a keyspace that is dropped.
    pub fn revoke_all_on(&mut self, keyspace: &str) {
        for role in self.roles.values_mut() {
            role.permissions.retain(|resource, _| resource.split('/').nth(1) != Some(keyspace));
        }
        self.revision += 1;
    }

    /// Those of a table in the keyspace `system`, if it is about roles.
    pub fn rows(&self, table: &str) -> Option<Vec<Value>> {
        let roles = self.roles.iter();
        Some(match table {
            "roles" => Vec::from_iter(roles.map(|(name, role)| {
                json!({
                    "role": name, "can_login": role.can_login, "is_superuser": role.is_superuser,
                    "member_of": Some(&role.member_of).filter(|all| !all.is_empty()), "salted_hash": role.hash,
                })
            })),
            "role_permissions" => Vec::from_iter(roles.flat_map(|(name, role)| {
                let held = role.permissions.iter().filter(|(_, held)| !held.is_empty());
                held.map(move |(on, held)| json!({"role": name, "resource": on, "permissions": held}))
            })),
            "role_attributes" => Vec::from_iter(roles.filter_map(|(name, role)| {
                Some(json!({"role": name, "name": "service_level", "value": role.service_level.as_ref()?}))
            })),
            "service_levels_v2" => Vec::from_iter(self.service_levels.iter().map(|(name, options)| {
                let given = |option| options.get(option).filter(|it| *it != "null" && *it != "unspecified");
                json!({
                    "service_level": name, "timeout": given("timeout"), "workload_type": given("workload_type"),
                    "shares": given("shares").map_or(Ok(1000), |shares| shares.parse::<i32>()).ok(),
                })
            })),
            _ => return None,
        })
    }

    /// `exists` tells of a resource, such as `data/shop`. A statement that is refused changes nothing.
    pub fn execute(&mut self, text: &str, exists: impl Fn(&str) -> bool) -> Parsed<()> {
        let (mut changed, mut parser) = (self.clone(), Parser(text));
        changed.apply(&mut parser, exists)?;
        parser.end()?;
        *self = Self { revision: self.revision + 1, ..changed };
        Ok(())
    }

    fn apply(&mut self, parser: &mut Parser, exists: impl Fn(&str) -> bool) -> Parsed<()> {
        if parser.skips("create role") {
            let (may_exist, name) = (parser.skips("if not exists"), parser.constant()?);
            let mut role = Role::default();
            role.set(parser.options()?);
            if self.roles.contains_key(&name) && !may_exist {
                return Err(format!("Role {name} already exists."));
            }
            self.roles.entry(name).or_insert(role);
        } else if parser.skips("alter role") {
            self.role(&parser.constant()?)?.set(parser.options()?);
        } else if parser.skips("drop role if exists") {
            let name = parser.constant()?;
            self.roles.remove(&name);
            self.roles.values_mut().for_each(|role| _ = role.member_of.remove(&name));
        } else if parser.skips("create service level") {
            let name = parser.constant()?;
            if self.service_levels.insert(name.clone(), parser.options()?).is_some() {
                return Err(format!("service level {name} already exists"));
            }
        } else if parser.skips("alter service level") {
            self.service_level(&parser.constant()?)?.extend(parser.options()?);
        } else if parser.skips("drop service level if exists") {
            let name = parser.constant()?;
            self.service_levels.remove(&name);
            self.roles.values_mut().for_each(|role| _ = role.service_level.take_if(|own| *own == name));
        } else if parser.skips("attach service level") {
            let (level, (), name) = (parser.constant()?, parser.expect("to")?, parser.constant()?);
            self.service_level(&level)?;
            self.role(&name)?.service_level = Some(level);
        } else {
            let is_grant = parser.skips("grant") || parser.expect("revoke").map(|()| false)?;
            self.grant(parser, is_grant, exists)?;
        }
        Ok(())
    }

    fn grant(&mut self, parser: &mut Parser, is_grant: bool, exists: impl Fn(&str) -> bool) -> Parsed<()> {
        let what = parser.constant()?;
        let resource = parser.skips("on").then(|| resource(parser)).transpose()?;
        parser.expect(if is_grant { "to" } else { "from" })?;
        let name = parser.constant()?;
        match resource {
            Some(resource) if !exists(&resource) => return Err(format!("<{resource}> doesn't exist.")),
            Some(resource) => {
                let held = self.role(&name)?.permissions.entry(resource).or_default();
                _ = if is_grant {
                    held.insert(what.to_uppercase())
                } else {
                    held.remove(&what.to_uppercase())
                };
            }
            None if is_grant => {
                self.role(&what)?;
                let is_circle = self.any_of(&what, &|own, _| own == name);
                if is_circle || self.any_of(&name, &|own, _| own == what) {
                    return Err(format!("Role {name} or {what} already includes the other."));
                }
                self.role(&name)?.member_of.insert(what);
            }
            None if self.role(&name)?.member_of.remove(&what) => {}
            None => return Err(format!("Role {name} was not granted role {what}, so it cannot be revoked.")),
        }
        Ok(())
    }

    fn role(&mut self, name: &str) -> Parsed<&mut Role> {
        self.roles.get_mut(name).ok_or_else(|| format!("Role {name} doesn't exist."))
    }

    fn service_level(&mut self, name: &str) -> Parsed<&mut BTreeMap<String, String>> {
        self.service_levels.get_mut(name).ok_or_else(|| format!("Service Level {name} doesn't exists."))
    }
}

impl Role {
    fn set(&mut self, options: BTreeMap<String, String>) {
        let is_on = |option| options.get(option).map(|value| value == "true");
        self.can_login = is_on("login").unwrap_or(self.can_login);
        self.is_superuser = is_on("superuser").unwrap_or(self.is_superuser);
        self.hash = options.get("password").and_then(|password| hash(password)).or(self.hash.take());
    }
}

fn resource(parser: &mut Parser) -> Parsed<String> {
    if parser.skips("all keyspaces") {
        Ok("data".to_owned())
    } else if parser.skips("keyspace") {
        Ok(format!("data/{}", parser.name()?))
    } else {
        let ((), keyspace, ()) = (parser.expect("table")?, parser.name()?, parser.expect(".")?);
        Ok(format!("data/{keyspace}/{}", parser.name()?))
    }
}
