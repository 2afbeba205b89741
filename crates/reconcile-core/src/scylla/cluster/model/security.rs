//! The security that the members have now, and whether the user's configs can stand beside it.

use scylla_api::v1;
use scylla_protocol::security::{Authentication, Internode, PlainPorts, Security, User};

use super::member::{Member, MemberState};
use super::world::World;
use crate::scylla::Kind;
use crate::scylla::observed::{Choices, Protection, RunsWith, SCYLLA_USER_ID, StatefulSet};

/// Nothing else stores how far a change of security has come.
#[derive(Clone, Copy, Default)]
pub struct SecurityInUse {
    /// What stays if the spec says nothing: the templates', or else the Pods', or else the claims'. Absent for a
    /// new cluster.
    pub kept: Option<Security>,
    /// Of all templates and Pods.
    pub weakest: Security,
    pub strongest: Security,
    /// What the user's own configs have protected the members with.
    pub protection: Protection,
    has_ring: bool,
    /// Whether members with different configs would run side by side.
    has_peers: bool,
    all_templates_have_passwords: bool,
}

impl SecurityInUse {
    pub fn of<'m, 'w: 'm>(
        world: &World,
        sets: impl Iterator<Item = &'m StatefulSet> + Clone,
        members: impl Iterator<Item = &'m Member<'w>> + Clone,
    ) -> Self {
        let templates = sets.map(|set| set.runs_with.security);
        // A retired member's Pod is never renewed.
        let staying = members.clone().filter(|member| member.state != MemberState::Retired);
        let pods = staying.filter_map(|member| Some(member.pod?.runs_with.security));
        let claims =
            || world.of_kind(Kind::PersistentVolumeClaim, "").filter_map(|(_, object)| object.claim());
        let recorded =
            || claims().filter(|claim| claim.tells_of_host()).map(|claim| claim.security.unwrap_or_default());
        let kept = (templates.clone().reduce(Security::strongest))
            .or_else(|| pods.clone().reduce(Security::strongest))
            .or_else(|| recorded().reduce(Security::strongest))
            .or_else(|| world.has_had_members().then(Security::default));
        let running = templates.clone().chain(pods).chain(kept);
        let own_claims =
            members.clone().filter_map(|member| member.claim.filter(|_| member.state == MemberState::Joined));
        Self {
            kept,
            weakest: running.clone().reduce(Security::weakest).unwrap_or_default(),
            strongest: running.reduce(Security::strongest).unwrap_or_default(),
            protection: own_claims.map(|claim| claim.protection).fold(Protection::default(), Protection::or),
            has_peers: members.clone().filter(|member| member.pod.is_some()).count() > 1,
            has_ring: members.into_iter().any(|member| member.state == MemberState::Joined),
            all_templates_have_passwords: templates
                .into_iter()
                .all(|own| own.authentication == Authentication::Password),
        }
    }

    /// For a rack's config and flags together. The error says what to do.
    pub fn check(&self, asked: &v1::Security, choices: &Choices) -> Result<(), &'static str> {
        let wants_passwords = asked.authentication.map(|own| own == v1::Authentication::Password);
        let wants_encryption = asked.internode_encryption.map(|own| own == v1::InternodeEncryption::All);
        let (has, kept) = (choices.protection(), self.kept.filter(|_| self.has_ring).unwrap_or_default());
        let are_passwords_due = wants_passwords.unwrap_or(kept.authentication > Authentication::None);
        let needs_our_tls = asked.serving_certificate_secret.is_some()
            || (asked.require_client_certificates == Some(true) && choices.client_certificates.is_none())
            || asked
                .client_encryption
                .map_or(kept.plain_ports > PlainPorts::Open, |own| own == v1::ClientEncryption::Required);
        Err(if are_passwords_due && choices.authentication.is_some() && !has.authentication {
            "its authenticator lets in clients without a password. Remove that setting, or set \
             spec.security.authentication to None"
        } else if self.protection.authentication && !has.authentication && wants_passwords.is_none() {
            "without its authenticator, anyone could connect. Put that back, or set spec.security.authentication: to \
             Password for the operator to take over, or to None to open the cluster"
        } else if wants_passwords == Some(true)
            && self.has_ring
            && kept.authentication == Authentication::None
            && has.authentication
            && choices.authorizes.is_none()
        {
            "it has no authorizer, and spec.security.authentication brings one that would refuse every role. First set \
             authorizer to com.scylladb.auth.TransitionalAuthorizer, and grant the roles their rights"
        } else if choices.has_own_tls && needs_our_tls {
            "its own TLS settings for clients contradict spec.security. Remove them, and name your certificate in \
             spec.security.servingCertificateSecret"
        } else if kept.internode > Internode::None && choices.internode.is_some() {
            "its server_encryption_options would cut members off from each other. Remove them, or first set \
             spec.security.internodeEncryption to None and let that roll out"
        } else if wants_encryption == Some(true) && choices.internode.is_some() && !has.internode {
            "its server_encryption_options contradict spec.security.internodeEncryption. Remove one of the two"
        } else if self.protection.internode && !has.internode && wants_encryption != Some(false) {
            "without its internode_encryption: all, members would talk in plain text. Put that back, or set \
             spec.security.internodeEncryption to None"
        } else if asked
            .require_client_certificates
            .zip(choices.client_certificates)
            .is_some_and(|(a, b)| a != b)
        {
            "its require_client_auth contradicts spec.security.requireClientCertificates. Remove one of the two"
        } else {
            return Ok(());
        })
    }

    /// The same for the next copy of a config, which a Pod may start with before the template has changed too.
    pub fn check_copy(
        &self,
        asked: &v1::Security,
        [earlier, choices]: &[Choices; 2],
    ) -> Result<(), &'static str> {
        self.check(asked, choices)?;
        let is_handed_over = self.protection.authentication
            && !choices.protection().authentication
            && asked.authentication == Some(v1::Authentication::Password);
        if is_handed_over && !self.all_templates_have_passwords {
            return Err("its authenticator can go once spec.security.authentication has reached every rack");
        }
        let [from, to] = [earlier, choices].map(|own| own.internode.unwrap_or(Internode::None));
        if self.has_ring && self.has_peers && to < from.toward(Internode::None) {
            return Err(
                "that would split the ring. Lower internode_encryption to transitional, then to none with the \
                        certificate still there, and then remove it, one rollout each. Or set spec.stopped meanwhile",
            );
        }
        let has_our_passwords = self.has_ring && self.strongest.authentication == Authentication::Password;
        let is_opened = choices.authorizes == Some(false) && earlier.authorizes != Some(false);
        if has_our_passwords && is_opened && asked.authentication != Some(v1::Authentication::None) {
            return Err("its authorizer would let every role do anything. Remove that setting, or set \
                        spec.security.authentication to None");
        }
        Ok(())
    }

    pub fn check_user(&self, asked: &v1::Security, rack: &v1::Rack) -> Result<(), &'static str> {
        let is_kept = self.has_ring && self.kept.is_some_and(|kept| kept.user > User::Root);
        if asks_for_root(rack) && asked.run_as_non_root.unwrap_or(is_kept) {
            return Err("it has runAsUser: 0. Remove that, or set spec.security.runAsNonRoot to false");
        }
        Ok(())
    }
}

/// The ID that the rack's ScyllaDB has once it doesn't run as root.
pub fn user_id(rack: &v1::Rack) -> i64 {
    let of_pod = rack.pod_security_context.as_ref().and_then(|context| context.run_as_user);
    rack.security_context
        .as_ref()
        .and_then(|context| context.run_as_user)
        .or(of_pod)
        .unwrap_or(SCYLLA_USER_ID)
}

pub fn asks_for_root(rack: &v1::Rack) -> bool {
    let containers = [&rack.security_context, &rack.agent_security_context, &rack.sidecar_security_context];
    let of_pod = rack.pod_security_context.iter().map(|context| context.run_as_user);
    containers.into_iter().flatten().map(|context| context.run_as_user).chain(of_pod).any(|id| id == Some(0))
}

impl Member<'_> {
    /// As on a claim that was restored from a snapshot.
    pub fn has_unknown_files(&self) -> bool {
        self.claim.is_some_and(|claim| {
            claim.volume.is_some() && claim.file_owner().is_none() && !claim.was_made_empty
        })
    }

    /// As its Pod has it, or else its next one will.
    pub fn runs_with(&self) -> Option<RunsWith> {
        self.pod.map(|pod| pod.runs_with).or(self.set.map(|set| set.runs_with))
    }
}
