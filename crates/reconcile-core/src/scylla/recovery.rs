//! Whether a ring has lost its Raft majority, and which hosts a recovery would give up. The plugin asks a person
//! by this, and the controller checks their request by it.

use std::collections::BTreeMap;
use std::fmt;

use scylla_protocol::{Phase, RingHost, RingView};

/// Why no recovery can begin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Objection {
    /// The ring needs none.
    HasQuorum,
    /// This member can't tell whether there is a quorum, which should pass.
    Unsure(String),
    /// Anything else, with its remedy.
    Other(String),
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HasQuorum => {
                f.write_str("the ring has a Raft quorum, so dead members can simply be replaced")
            }
            Self::Unsure(member) => {
                write!(f, "member {member} can't tell yet whether there is a Raft quorum")
            }
            Self::Other(why) => f.write_str(why),
        }
    }
}

/// Whether the member that gives this view can take part in a recovery. One that is joining or leaving can't.
pub fn survives(view: &RingView) -> bool {
    view.phase == Phase::Normal && view.ring.is_some()
}

/// ScyllaDB is asked only while a host is down.
pub(crate) fn has_quorum(view: &RingView) -> Option<bool> {
    view.has_quorum.or(view.hosts().iter().all(|host| host.up).then_some(true))
}

/// Every survivor must say so, since one may only be cut off.
pub(crate) fn check_no_quorum(survivors: &[(&str, &RingView)]) -> Result<(), Objection> {
    if survivors.iter().any(|(_, view)| has_quorum(view) == Some(true)) {
        return Err(Objection::HasQuorum);
    }
    let unsure = survivors.iter().find(|(_, view)| has_quorum(view).is_none());
    unsure.map_or(Ok(()), |(name, _)| Err(Objection::Unsure((*name).to_owned())))
}

fn too_old(member: &str) -> String {
    format!(
        "the sidecar of member {member} is too old. Change spec.forceRedeploymentReason, and delete that Pod"
    )
}

/// The hosts that would be given up, ordered by ID. `views` has the name and view of each member that gives one.
pub fn lost_hosts<'v>(views: &[(&str, &'v RingView)]) -> Result<Vec<&'v RingHost>, Objection> {
    let survivors = Vec::from_iter(views.iter().copied().filter(|(_, view)| survives(view)));
    let object = |why: String| Err(Objection::Other(why));
    if survivors.is_empty() {
        return object("no member is up. Bring one back, or restore a backup into a new cluster".into());
    }
    // An earlier release's says nothing of the topology, nor of a quorum.
    let is_old = |view: &RingView| view.topology.is_none() && has_quorum(view).is_none();
    if let Some((name, _)) = survivors.iter().find(|(_, view)| is_old(view)) {
        return object(too_old(name));
    }
    check_no_quorum(&survivors)?;
    let mut lost = BTreeMap::new();
    for (name, view) in &survivors {
        match view.can_recover {
            Some(true) => {}
            Some(false) => return object("it takes ScyllaDB 2025.2 or later, with Raft topology".into()),
            None => return object(too_old(name)),
        }
        for host in view.hosts() {
            let RingHost { host_id, address, .. } = host;
            match survivors.iter().find(|(_, own)| own.host_id.as_ref() == Some(host_id)) {
                Some(_) if host.up => {}
                Some((other, _)) => {
                    return object(format!(
                        "member {other} is up, but member {name} sees it down. Check the network between them"
                    ));
                }
                None if !host.up || (!host.foreign && (host.joining || host.leaving)) => {
                    lost.insert(host_id, host);
                }
                None if host.foreign => {
                    return object(format!(
                        "the host at {address} is up in another datacenter, and would have to take part. Follow \
                         ScyllaDB's manual recovery procedure instead"
                    ));
                }
                None => {
                    return object(format!(
                        "the host at {address} is up, but no member in a normal state answers for it. If it has \
                         just died, try again in a minute"
                    ));
                }
            }
        }
    }
    Ok(lost.into_values().collect())
}
