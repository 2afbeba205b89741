//! Rollouts that pause, or restart a rack at a time: the truth about them, and a schedule's edits.

use fastrand::Rng;
use reconcile_core::scylla::{Action, Kind};
use scylla_api::labels;
use scylla_protocol::ring_view::Outage;
use serde_json::json;

use crate::Model;

impl Model {
    /// What a person does about a paused rollout, if there is one.
    pub fn continue_rollout(&mut self) -> Option<()> {
        let cluster = self.store.cluster.clone()?;
        let id = &cluster["status"]["pausedRollout"];
        (*id != cluster["metadata"]["annotations"][labels::CONTINUE_ROLLOUT]).then_some(())?;
        self.annotate(labels::CONTINUE_ROLLOUT, id.as_str()?);
        self.reached.insert("rollout: continued after a pause");
        Some(())
    }

    pub(crate) fn outage(&self, hosts: &[String]) -> Outage {
        let has_quorums = self.ring.has_quorums(|host| !hosts.contains(&self.ring.hosts[host].id));
        let local = self.ring.voters().map(|(_, host)| host.id.clone());
        let view = self.pods.iter().find_map(|pod| pod.sidecar.as_ref()?.view(&self.ring).ring);
        let foreign = view.iter().flat_map(|ring| ring.iter()).filter(|host| host.foreign);
        Outage {
            lost_quorums: Vec::from_iter((!has_quorums).then(|| "shop".to_owned())),
            voters: vec![local.chain(foreign.map(|host| host.host_id.clone())).collect()],
        }
    }

    /// The steps of one plan are each judged as if they were alone, so this judges the live members that they end.
    pub(crate) fn check_restarts_together<'a>(&mut self, actions: impl Iterator<Item = &'a Action>) {
        let pods = actions.filter(|action| matches!(action, Action::Evict { .. } | Action::Delete { .. }));
        let names =
            Vec::from_iter(pods.map(Action::key).filter(|key| key.kind == Kind::Pod).map(|key| &key.name));
        let live = self.ring.members().filter(|(_, host)| host.is_up && !host.is_given_up);
        let ending =
            Vec::from_iter(live.filter(|(_, host)| names.contains(&&host.member)).map(|(index, _)| index));
        let [first, _, ..] = ending[..] else { return };
        let (ring, is_up) =
            (&self.ring, |host: usize| self.ring.hosts[host].is_up && !ending.contains(&host));
        assert!(
            self.spec()["rollout"]["restartBy"] == "Rack"
                && ending.iter().all(|host| ring.hosts[*host].rack() == ring.hosts[first].rack()),
            "One at a time: {names:?} are restarted together"
        );
        let votes = ring.voters().filter(|(host, _)| is_up(*host)).count()
            + ring.foreign.iter().filter(|up| **up).count();
        assert!(
            ring.has_quorums(is_up) && votes * 2 > ring.voters().count() + ring.foreign.len(),
            "One at a time: {names:?} are restarted, and the ring needs them"
        );
        self.reached.insert("rollout: a rack restarts together");
    }
}

pub(crate) fn change(model: &mut Model, rng: &mut Rng) {
    let settings = [
        json!({"pauseAfter": 1}),
        json!({"restartBy": "Rack"}),
        json!({"pauseAfter": 2, "restartBy": "Rack"}),
    ];
    model.set("rollout", rng.choice(settings).unwrap());
}
