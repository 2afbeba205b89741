//! How many Pods may each rack have? A StatefulSet that is scaled down deletes Pods too.

use scylla_protocol::OrderKind;

use super::permit::{Denial, check_may_scale, quietly_unless};
use super::space::check_new_volumes_fit;
use crate::Note;
use crate::scylla::cluster::model::{Member, MemberState, Model, Rack, Reader, ReplacementState, Stage};

/// The replicas of each rack, in the model's order.
pub struct Replicas(Vec<u32>);

impl Replicas {
    /// A member loses its Pod only by being retired. If it loses it otherwise, it gets it back.
    pub fn present(model: &Model) -> Self {
        let stays = |member: &&Member| {
            let may_be_in_ring = member.may_have_data() || member.hosts().next().is_some();
            member.state != MemberState::Retired
                && (member.is_started()
                    || (may_be_in_ring
                        && (member.is_wanted || member.service.is_some() || member.pod.is_some())))
        };
        let count = |rack: &Rack| rack.members.iter().rfind(stays).map_or(0, |top| top.ordinal + 1);
        Self(model.racks.iter().map(count).collect())
    }

    /// No Pod at all. A change to the ring that was cut short would be rolled back, so it ends first.
    /// The error completes "The members are stopped once ...".
    pub fn stopped(model: &Model) -> Result<Self, String> {
        // A StatefulSet that is being made again has left its Pods running.
        let running = || model.members().filter(|member| member.is_started() || member.pod.is_some());
        if running().next().is_some() && model.version.upgrade().is_some() {
            return Err("the upgrade has ended, or is backed out".into());
        }
        if let Some(member) = running().find(|member| member.has_terminating_claim()) {
            return Err(format!("member {} has a new volume, since its claim is deleted", member.name));
        }
        if let Some(member) = running().find(|member| member.has_irreplaceable_pod()) {
            return Err(format!(
                "member {} has moved, since it could not start again on its volume",
                member.name
            ));
        }
        let is_busy =
            |member: &&Member| !matches!(member.work(), None | Some(OrderKind::Found | OrderKind::Retire));
        match running().next().and(model.members().find(is_busy)) {
            Some(member) => Err(format!("member {} has carried out its order", member.name)),
            None => Ok(Self(vec![0; model.racks.len()])),
        }
    }

    /// Gives `next`, of the rack with this index, its Pod. Where members join in parallel, all get theirs.
    pub fn add(&mut self, reader: &mut Reader, index: usize, next: &Member) -> Result<(), Denial> {
        let model = reader.model;
        // An upgrade waits for such a member to go, which waits for those above it to leave, and they for growth.
        let is_half_removed = |m: &Member| m.state == MemberState::Retired && !m.is_wanted;
        let upgrade = if matches!(model.version.stage, Stage::Pending)
            && !model.has_moves()
            && !model.started().any(is_half_removed)
        {
            Err("the upgrade goes first")
        } else {
            Ok(())
        };
        if let Err(why) = check_may_scale(model).and(upgrade) {
            return Err(Denial::Note(Note::new(
                "ScalingHeld",
                format!("Member {} is not added yet: {why}.", next.name),
            )));
        }
        let is_settled = |member: &Member| match member.state {
            MemberState::Retired => true,
            MemberState::Joined => member.replacing != ReplacementState::ClaimDeleted,
            MemberState::New | MemberState::Joining | MemberState::Left => false,
        };
        let is_rack_settled =
            |(rack, count): (&Rack, u32)| rack.members.iter().take(count as usize).all(is_settled);
        quietly_unless(self.of(model).all(is_rack_settled) && !model.is_ring_changing())?;
        quietly_unless(!model.racks.get(index).is_some_and(Rack::awaits_claim_template))?;
        reader.peers().check_whole()?;
        if let Some(rack) = model.racks.get(index).filter(|rack| rack.is_moving && next.ordinal == rack.size)
        {
            check_new_volumes_fit(reader, rack)?;
        }
        if !(model.allows_parallel_joins() && model.has_ring()) {
            self.0[index] += 1;
            return Ok(());
        }
        for (rack, count) in
            model.racks.iter().zip(&mut self.0).filter(|(rack, _)| !rack.awaits_claim_template())
        {
            let above = rack.members.iter().skip(*count as usize);
            *count += above.take_while(|m| m.is_wanted && m.state != MemberState::Retired).count() as u32;
        }
        Ok(())
    }

    /// Each rack with its count.
    pub fn of<'w>(&self, model: &'w Model<'w>) -> impl Iterator<Item = (&'w Rack<'w>, u32)> {
        model.racks.iter().zip(self.0.iter().copied())
    }
}
