//! Passwords, encryption and the members' user: what people ask for, and the promises on the way there.

use fastrand::Rng;
use scylla_protocol::security::{
    Authentication, Client, ForeignLinks, Internode, PlainPorts, Security, User,
};
use serde_json::{Value, json};

use crate::Model;
use crate::kubelet::Pod;
use crate::surroundings::put;

pub const APPLICATION: &str = "10.244.9.9";

/// An application that is connected to every member that lets it in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Application {
    /// Without any, its driver gives up on a member that asks for a login.
    pub has_credentials: bool,
    pub has_role: bool,
    pub has_tls: bool,
}

impl Application {
    fn is_served_by(self, security: Security) -> bool {
        (self.has_tls || security.plain_ports != PlainPorts::Closed)
            && match security.authentication {
                Authentication::None => true,
                Authentication::Transitional => self.has_credentials,
                Authentication::Password => self.has_role,
            }
    }
}

/// Each field, with its weak and its strong value.
fn fields() -> [(&'static str, [Value; 2]); 4] {
    [
        ("authentication", [json!("None"), json!("Password")]),
        ("internodeEncryption", [json!("None"), json!("All")]),
        ("clientEncryption", [json!("Optional"), json!("Required")]),
        ("runAsNonRoot", [json!(false), json!(true)]),
    ]
}

pub(crate) fn change(model: &mut Model, rng: &mut Rng) {
    model.consent.forbids_restarts = false;
    for (field, values) in fields() {
        match rng.usize(..6) {
            strength @ 0..2 => model.secure(field, values[strength].clone()),
            2 => model.secure(field, Value::Null),
            _ => {}
        }
    }
}

impl Model {
    /// Sets a field of `spec.security`. Null removes it.
    pub fn secure(&mut self, field: &str, value: impl Into<Value>) {
        let value = value.into();
        self.amend(&format!("sets security.{field} to {value}"), |spec| {
            put(&mut spec["security"], field, Some(value).filter(|value| !value.is_null()));
        });
    }

    /// Sets every field to its weak or its strong value.
    pub fn secure_all(&mut self, is_strong: bool) {
        for (field, values) in fields() {
            self.secure(field, values[usize::from(is_strong)].clone());
        }
    }

    pub fn security_of_pods(&self) -> Vec<Security> {
        self.pods.iter().map(|pod| pod.template.security).collect()
    }

    fn serving(&self) -> impl Iterator<Item = (&Pod, usize)> {
        let hosts = self.pods.iter().filter_map(|pod| Some((pod, pod.sidecar.as_ref()?.host()?)));
        hosts.filter(|(_, host)| self.ring.hosts[*host].is_up && self.ring.hosts[*host].is_listed())
    }

    pub(crate) fn clients(&self) -> Vec<Client> {
        let client = |(pod, host): (&Pod, usize)| {
            let own = self.application.filter(|own| own.is_served_by(pod.template.security))?;
            Some(Client {
                host_id: self.ring.hosts[host].id.clone(),
                address: APPLICATION.parse().unwrap(),
                is_logged_in: own.has_role && pod.template.security.authentication > Authentication::None,
                is_encrypted: own.has_tls,
                is_operator: false,
            })
        };
        self.serving().filter_map(client).collect()
    }

    /// Unless a test holds the other datacenter at a stage, that one is never behind.
    pub(crate) fn foreign_links(&self) -> ForeignLinks {
        let Some(stage) = self.foreign_stage else { return ForeignLinks::default() };
        let hosts = |lacks: bool| Vec::from_iter(lacks.then(|| "192.0.2.1".to_owned()));
        ForeignLinks {
            without_plain: hosts(stage == Internode::All),
            without_tls: hosts(stage == Internode::None),
            is_dialled_plainly: stage < Internode::Transitional,
            is_dialled_with_tls: stage >= Internode::Transitional,
        }
    }

    /// The Pod's ScyllaDB opens its files and its ports.
    pub(crate) fn check_start(&mut self, pod: usize, volume: usize) {
        let (name, own) = (&self.pods[pod].keys.pod.name, self.pods[pod].template);
        let volume = &mut self.machines.volumes[volume];
        let owner = std::mem::replace(&mut volume.owner, own.user_id);
        assert!(
            volume.host.is_none() || [0, owner].contains(&own.user_id) || own.security.user == User::Chown,
            "Safe by default: {name} runs as {} on the files of {owner}",
            own.user_id
        );
        let others = || self.serving().map(|(pod, _)| pod.template.security);
        for stage in others().map(|other| other.internode).chain(self.foreign_stage) {
            let own = own.security.internode;
            assert_eq!(own.toward(stage), stage, "Safe by default: {name} at {own:?} can't talk to a peer");
        }
        assert!(
            self.application.is_none_or(|application| {
                others().chain([own.security]).any(|member| application.is_served_by(member))
                    || others().next().is_none()
            }),
            "Safe by default: {name} was the last member to let the application in"
        );
        let least = self.consent.least_security;
        assert!(
            own.security.authentication >= least.authentication
                && own.security.internode >= least.internode
                && (own.user_id != 0 || least.user == User::Root),
            "Safe by default: nobody has asked for {name} to run with {:?}",
            own.security
        );
        self.reached.extend((own.security.user == User::Chown).then_some("security: files got a new owner"));
        self.reached.extend(
            (own.security.authentication == Authentication::Transitional)
                .then_some("security: toward passwords"),
        );
    }

    /// Only a field of the spec may lower what all Pods have had.
    pub(crate) fn note_lowering(&mut self) {
        let (asked, mut least) = (&self.spec()["security"], self.consent.least_security);
        if asked["authentication"] == "None" {
            least.authentication = Authentication::None;
        }
        if asked["internodeEncryption"] == "None" {
            least.internode = Internode::None;
        }
        if asked["runAsNonRoot"] == false {
            least.user = User::Root;
        }
        self.consent.least_security = least;
    }

    pub(crate) fn check_secured(&self) {
        for Pod { keys, template, .. } in &self.pods {
            let own = template.security;
            let shown = [
                own.authentication == Authentication::Password,
                own.internode == Internode::All,
                own.plain_ports == PlainPorts::Closed,
                template.user_id != 0,
            ];
            for ((field, values), is_strong) in fields().into_iter().zip(shown) {
                let asked = &self.spec()["security"][field];
                assert!(
                    (asked.is_null() || *asked == values[usize::from(is_strong)]) && own.user != User::Chown,
                    "Converge or explain: {} has {own:?}",
                    keys.pod.name
                );
            }
            let is_secure = shown[0] && shown[1] && shown[3];
            assert!(is_secure || !self.holds("Secure"), "True health: {} is open", keys.pod.name);
        }
    }
}
