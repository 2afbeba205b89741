//! Is this volume still lost, now that it is about to be given up?

use scylla_api::labels;
use scylla_protocol::{Loss, encode};

use super::permit::{Denial, Permit, annotation};
use crate::scylla::Kind;
use crate::scylla::cluster::model::{Consent, Member, Reader};

/// If only an old Pod has seen a loss, deletes that Pod so that a new one looks again. ScyllaDB isn't running in it.
pub(super) fn check_losses_are_confirmed<'a, 'w: 'a>(
    reader: &mut Reader,
    members: impl IntoIterator<Item = &'a Member<'w>>,
) -> Result<(), Denial> {
    for member in members {
        let Consent::Unconfirmed(since) = reader.consent(member) else { continue };
        let (name, (pod, volume)) =
            (&member.name, member.current_pod().zip(member.volume()).ok_or(Denial::Quiet)?);
        let finding = member.service.and_then(|own| own.loss.as_ref()?.finding.clone());
        let loss =
            Loss { volume: volume.to_owned(), since, deleted_pod: Some(pod.object.uid.clone()), finding };
        let note = annotation(member, [(labels::LOST, encode(&loss))].into())
            .filter(|_| member.service.and_then(|own| own.loss.as_ref()) != Some(&loss));
        let message = format!("Member {name} is still lost, so a new Pod looks at its volume once more.");
        let (noted, why) =
            (Permit::default().and(note, "MemberLost", message), "in case its disk was mounted late");
        return Err(Denial::First(noted.and_delete(Kind::Pod.named(name), pod.object, "PodRenewed", why)));
    }
    Ok(())
}
