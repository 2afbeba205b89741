//! The user's config objects. Pods mount our last good copy, never the original.

use scylla_api::{Flag, names};

use super::lazy::LazyManifest;
use super::manifests::DesiredObjects;
use crate::Fingerprint;
use crate::scylla::cluster::model::{MemberState, Model, Rack, groups};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::{
    Choices, ConfigMeanings, LiveSettings, Object, Reading, USUAL_CONFIG_NAMES, config_sources,
};
use crate::scylla::{Hidden, Kind, ObjectKey};

pub struct UserConfigs<'w> {
    pub copies: Vec<LazyManifest<'w>>,
    /// For each rack of the spec.
    pub meanings: Vec<ConfigMeanings>,
    /// False if a config is broken, deleted or can't be copied, and there is no earlier copy to go by.
    pub are_usable: bool,
    /// What any rack's config, or a flag, decides about security.
    pub choices: Choices,
    /// The agents' token: the user's, else the current one, else a new one.
    pub token: Hidden,
}

pub fn read<'w>(planner: &mut Planner<'w>, desired: DesiredObjects<'w>) -> UserConfigs<'w> {
    let (mut copies, mut meanings, mut are_usable, mut users_token) = (Vec::new(), Vec::new(), true, None);
    let (world, racks) = (planner.world, &desired.spec.datacenter.racks);
    let flags = &desired.parsed.flags;
    let mut choices = Choices::default().with_flags(flags);
    let copy_of = |kind: Kind, rack| kind.named(names::user_config_copy(&desired.stateful_set_name(rack)));
    let has_copy = |source: &ObjectKey| {
        let mut users = racks.iter().filter(|rack| config_sources(rack).contains(source));
        users.any(|rack| world.objects.contains_key(&copy_of(source.kind, rack)))
    };
    for (index, rack) in racks.iter().enumerate() {
        let running = planner.model.racks.get(index).filter(|own| own.set.is_some());
        let is_held_back = running.is_some_and(|own| planner.model.holds_edits(own));
        // The Go operator's Pods read the original, so no copy tells what they run with.
        let in_ring = running.filter(|own| {
            !own.is_migrating() && own.members.iter().any(|member| member.state == MemberState::Joined)
        });
        let [(config, _), (agent_config, token)] = config_sources(rack).map(|source| {
            let (kind, original) = (source.kind, planner.user_config(&source));
            let (copy_key, group) = (copy_of(kind, rack), groups::config(&rack.name));
            let copy = world.objects.get(&copy_key).map(AsRef::as_ref);
            let check = |reading| {
                check_security(reading, (kind, copy), desired, planner.model)?;
                in_ring.map_or(Ok(reading), |own| check_fixed_settings(reading, desired, own, copy))
            };
            match original.map(|original| (&original.object, original.usable(kind, flags).and_then(check))) {
                // Members keep the last good copy, as they do if the original is broken.
                Some((_, Ok(_))) if planner.model.is_held(&group) => are_usable &= copy.is_some(),
                Some((_, Ok(_))) if is_held_back => {}
                Some((original, Ok(reading))) => {
                    let content = (&original["data"], &original["binaryData"]);
                    let meaning = next_meaning(reading, flags, copy, running.filter(|_| kind == Kind::ConfigMap));
                    choices = choices.clone().or(&choices_of(reading));
                    let build = move || desired.user_config_copy(rack, kind, original, meaning, reading);
                    copies.push(LazyManifest::new(group, copy_key, (content, meaning), build));
                    return (meaning, reading.token.clone());
                }
                Some((_, Err(why))) => {
                    are_usable &= copy.is_some();
                    let effect = if copy.is_some() { "Members keep the last good copy" } else { "No member is added" };
                    planner.problem("InvalidConfig", format!("{source}: {why}. {effect} until it is fixed."));
                }
                None if has_copy(&source) => {
                    // A new rack would lack what the others have, such as authentication.
                    are_usable &= copy.is_some();
                    let message = format!(
                        "{source} does not exist, so members keep the last good copy. Create it, empty if its \
                         settings should go."
                    );
                    planner.problem("ConfigMissing", message);
                }
                None if USUAL_CONFIG_NAMES.contains(&source.name.as_str()) => {}
                None => {
                    let message = format!(
                        "{source} does not exist, so rack {} runs without it. Create it, or correct the name.",
                        rack.name
                    );
                    planner.problem("ConfigMissing", message);
                }
            }
            choices = choices.clone().or(copy.and_then(Object::choices).unwrap_or(&Choices::default()));
            copy.map_or((None, None), |copy| (copy.meaning, copy.token().cloned()))
        });
        meanings.push([config, agent_config]);
        if index == 0 {
            users_token = token;
        }
    }
    let current =
        planner.look_up(&Kind::Secret.named(names::auth_token(desired.name()))).and_then(Object::token);
    // During a migration the agents don't take up a new token, and we read the ring through them.
    let users_token = users_token.filter(|_| !planner.model.is_migrating || current.is_none());
    let token = users_token.or(current.cloned()).unwrap_or_else(|| new_token(&planner.world.entropy).into());
    UserConfigs { copies, meanings, are_usable, choices, token }
}

fn choices_of(reading: &Reading) -> Choices {
    reading.settings().map(Choices::of_file).unwrap_or_default()
}

fn check_security(
    reading: &Reading,
    (kind, copy): (Kind, Option<&Object>),
    desired: DesiredObjects,
    model: &Model,
) -> Result<(), String> {
    let (asked, flags) = (&desired.spec.security, &desired.parsed.flags);
    let both = [copy.and_then(Object::choices).cloned().unwrap_or_default(), choices_of(reading)];
    let check = || model.security.check_copy(asked, &both.map(|own| own.with_flags(flags)));
    if kind == Kind::ConfigMap { Ok(check()?) } else { Ok(()) }
}

/// With other values, a member would start on an empty directory, or be refused by its ring.
fn check_fixed_settings<'r>(
    reading: &'r Reading,
    desired: DesiredObjects,
    rack: &Rack,
    copy: Option<&Object>,
) -> Result<&'r Reading, String> {
    let is_same = reading.fixed_settings(desired.name()) == copy.and_then(|copy| copy.fixed_settings);
    // A copy from an earlier release has only its meaning, and a deleted one has left that on the Pods.
    let meaning = meaning_of(reading, &desired.parsed.flags, copy);
    let mut of_pods = rack.members.iter().filter_map(|member| member.pod?.configs).map(|[config, _]| config);
    if is_same || copy.map_or_else(|| of_pods.any(|own| own == meaning), |copy| copy.meaning == meaning) {
        return Ok(reading);
    }
    Err("cluster_name, endpoint_snitch, workdir, data_file_directories and commitlog_directory can't change once \
         members have data. Give them the values that they had"
        .to_owned())
}

/// The copy keeps its meaning, and so its Pods, if `rack` can take what has changed as it runs.
fn next_meaning(
    reading: &Reading,
    flags: &[Flag],
    copy: Option<&Object>,
    rack: Option<&Rack>,
) -> Option<Fingerprint> {
    let (live, none) = (LiveSettings::of(reading, flags), LiveSettings::default());
    let (earlier, kept) =
        (copy.map_or(Some(&none), Object::live_settings), copy.and_then(|copy| copy.meaning));
    // Pods tell what a copy that was deleted had meant.
    let had_none =
        |rack: &Rack| rack.members.iter().filter_map(|m| m.pod?.configs).all(|[own, _]| own.is_none());
    let reloads = rack.is_some_and(|rack| rack.reloads_config() && (copy.is_some() || had_none(rack)));
    if earlier.is_some_and(|earlier| *earlier == live || (reloads && live.can_follow(earlier))) {
        return kept;
    }
    // A setting that came with no restart goes with one, even if the file is then as it was before.
    let (meaning, overridden) = (meaning_of(reading, flags, copy), reading.overridden(flags));
    let is_gone = |name: &String| !live.values.contains_key(name) && !overridden.contains(&name.as_str());
    if meaning == kept && earlier.is_some_and(|earlier| earlier.values.keys().any(is_gone)) {
        return Some(Fingerprint::of(&kept.map(|kept| kept.to_string()).into()));
    }
    meaning
}

/// Whether the copy says what the original does.
pub fn is_copied(reading: &Reading, flags: &[Flag], copy: &Object) -> bool {
    match copy.live_settings() {
        Some(live) => *live == LiveSettings::of(reading, flags),
        None => copy.meaning == meaning_of(reading, flags, Some(copy)),
    }
}

/// A setting that a flag overrides doesn't count. But a copy that counts it keeps its meaning, and so its Pods.
fn meaning_of(reading: &Reading, flags: &[Flag], copy: Option<&Object>) -> Option<Fingerprint> {
    let overridden = reading.overridden(flags);
    if overridden.is_empty() || copy.is_some_and(|copy| copy.meaning == reading.meaning) {
        reading.meaning
    } else {
        reading.meaning_without(&overridden)
    }
}

/// 128 characters, like the Go operator's.
fn new_token(entropy: &[u8; 32]) -> String {
    [b"first", b"other"].map(|half| blake3::keyed_hash(entropy, half).to_hex().to_string()).concat()
}
