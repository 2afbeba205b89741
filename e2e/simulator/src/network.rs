//! Addresses, load balancers, and the names that members are reached by.

use std::net::Ipv4Addr;

use reconcile_core::scylla::Kind;
use serde_json::json;

use crate::kubelet::Pod;
use crate::{Machines, Model};

pub(crate) const SERVICES: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 0);
const LOAD_BALANCERS: Ipv4Addr = Ipv4Addr::new(10, 160, 0, 0);
const PODS: Ipv4Addr = Ipv4Addr::new(10, 244, 0, 0);

pub(crate) fn address(range: Ipv4Addr, uid: u64) -> String {
    Ipv4Addr::from_bits(range.to_bits() + u32::try_from(uid).unwrap()).to_string()
}

impl Machines {
    pub(crate) fn pod_address(&self, uid: u64) -> String {
        address(PODS, if self.renumbers_pods { uid } else { 1 })
    }
}

impl Model {
    /// Gives one Service its address.
    pub(crate) fn run_load_balancers(&mut self) -> Option<()> {
        self.machines.has_load_balancers.then_some(())?;
        let (key, service) = self.store.of_kind(Kind::Service).find(|(_, service)| {
            service.json["spec"]["type"] == "LoadBalancer" && service.json["status"].is_null()
        })?;
        let status = json!({"loadBalancer": {"ingress": [{"ip": address(LOAD_BALANCERS, service.uid)}]}});
        self.store.patch(&key.clone(), &json!({"status": status}));
        Some(())
    }

    /// The name that picks this member's host, in each of the spec's domains.
    fn cql_names(&self, member: &str) -> impl Iterator<Item = String> {
        let domains = self.spec()["dnsDomains"].as_array().into_iter().flatten();
        domains
            .map(|domain| format!("{}.cql.{}", self.ring.host_of(member).unwrap(), domain.as_str().unwrap()))
    }

    /// Every name and address that a client may reach it by.
    pub(crate) fn names_of(&self, pod: &Pod) -> Vec<String> {
        let (member, service) = (&pod.keys.pod.name, &self.store.objects[&pod.keys.service].json);
        let addresses =
            [&service["spec"]["clusterIP"], &service["status"]["loadBalancer"]["ingress"][0]["ip"]];
        let addresses = addresses.into_iter().filter_map(|ip| ip.as_str()).filter(|ip| *ip != "None");
        let own = [format!("{member}.{}.svc", self.store.namespace), self.machines.pod_address(pod.uid)];
        addresses.map(str::to_owned).chain(own).chain(self.cql_names(member)).collect()
    }

    pub(crate) fn check_exposure(&self) {
        let options = &self.spec()["exposeOptions"];
        let has_ingresses = options["cql"]["ingress"].is_object();
        let count = if has_ingresses { self.pods.len() + 1 } else { 0 };
        assert_eq!(self.store.of_kind(Kind::Ingress).count(), count, "Converge or explain: Ingresses");
        for pod in &self.pods {
            let (member, service) = (&pod.keys.pod.name, &self.store.objects[&pod.keys.service].json);
            let (found, wanted) =
                (&service["metadata"]["annotations"], &options["nodeService"]["annotations"]);
            assert_eq!(found["team"], wanted["team"], "Converge or explain: the annotations of {member}");
            if has_ingresses {
                let ingress = self.store.get(Kind::Ingress, &format!("{member}-cql"));
                let host = ingress.and_then(|ingress| ingress["spec"]["rules"][0]["host"].as_str());
                assert_eq!(host, self.cql_names(member).next().as_deref(), "Converge or explain: an Ingress");
            }
            let ports = service["spec"]["ports"].as_array().unwrap();
            assert_eq!(
                ports.iter().any(|port| port["name"] == "alternator-tls"),
                self.spec()["alternator"].is_object(),
                "Converge or explain: Alternator's port on {member}"
            );
        }
    }
}
