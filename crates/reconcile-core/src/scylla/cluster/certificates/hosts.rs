//! The names and addresses that a serving certificate must be valid for.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use scylla_api::names;

use crate::scylla::cluster::model::Model;
use crate::scylla::cluster::objects::{DesiredObjects, cql_host};
use crate::scylla::{Kind, ObjectKey};

/// With more members, all forms of their names would outgrow the 32 KiB that Java takes in a handshake.
const MOST_WITH_ALL_NAMES: usize = 100;

#[derive(Clone)]
pub(super) struct Hosts {
    pub names: BTreeSet<String>,
    /// A Pod is between two addresses. The old one needn't go before the new one is known.
    is_partial: bool,
    /// The Pod of each name that is a Pod's address.
    pods: BTreeMap<String, ObjectKey>,
}

impl Hosts {
    pub fn of_members(model: &Model) -> Self {
        let world = model.world;
        let client = names::client_service(&world.cluster.name);
        let client_service =
            world.objects.get(&Kind::Service.named(&client)).and_then(|object| object.service());
        let members = model.members().filter_map(|member| Some((&member.name, *member.service?)));
        let (mut names, is_small) = (BTreeSet::new(), model.members().count() <= MOST_WITH_ALL_NAMES);
        for (name, service) in members.chain(client_service.map(|service| (&client, service))) {
            let (namespace, domain) = (&world.cluster.namespace, &world.cluster_domain);
            names.insert(format!("{name}.{namespace}.svc"));
            if is_small || *name == client {
                names.extend([
                    name.clone(),
                    format!("{name}.{namespace}"),
                    format!("{name}.{namespace}.svc.{domain}"),
                ]);
            }
            names.extend(service.addresses.all().map(|address| address.to_string()));
        }
        // A StatefulSet that is being made again has left its Pods running.
        let running = || model.members().filter(|m| m.is_started() || (m.set.is_none() && m.pod.is_some()));
        let mut pods = BTreeMap::new();
        for (name, pod) in running().filter_map(|member| Some((&member.name, member.pod?))) {
            pods.extend(pod.ips.iter().map(|ip| (ip.to_string(), Kind::Pod.named(name))));
        }
        names.extend(pods.keys().cloned());
        Self {
            names,
            is_partial: running().any(|member| member.pod.is_none_or(|pod| pod.ips.is_empty())),
            pods,
        }
    }

    pub fn exactly(names: BTreeSet<String>) -> Self {
        Self { names, is_partial: false, pods: BTreeMap::new() }
    }

    pub fn with_cql_domains(mut self, desired: DesiredObjects, model: &Model) -> Self {
        for any_member in desired.spec.dns_domains.iter().map(|domain| cql_host(domain)) {
            let records = model.members().filter_map(|member| member.record());
            self.names.extend(records.map(|record| format!("{}.{any_member}", record.host_id)));
            self.names.insert(any_member);
        }
        self
    }

    pub fn with_alternator_names(mut self, desired: DesiredObjects) -> Self {
        let certificate = desired.spec.alternator.as_ref().and_then(|own| own.serving_certificate.as_ref());
        if let Some(options) =
            certificate.and_then(|certificate| certificate.operator_managed_options.as_ref())
        {
            let addresses = options.additional_ip_addresses.iter().filter_map(|ip| ip.parse::<IpAddr>().ok());
            self.names.extend(addresses.map(|ip| ip.to_string()).chain(options.additional_dns_names.clone()));
        }
        self
    }

    /// If these differ from `names` only in that some Pods have other addresses, those Pods.
    pub fn pods_that_moved(&self, names: &BTreeSet<String>) -> Option<Vec<ObjectKey>> {
        let moved = self.names.difference(names).map(|missing| self.pods.get(missing).cloned());
        let is_swap = names.len() == self.names.len()
            && names.difference(&self.names).all(|extra| extra.parse::<IpAddr>().is_ok());
        moved.collect::<Option<Vec<_>>>().filter(|pods| is_swap && !pods.is_empty())
    }

    pub fn are_served_by(&self, names: &BTreeSet<String>) -> bool {
        self.names.is_subset(names)
            && names.difference(&self.names).all(|extra| self.is_partial && extra.parse::<IpAddr>().is_ok())
    }
}
