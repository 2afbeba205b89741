//! The shapes of Kubernetes' names, labels and image references.

use std::net::IpAddr;

use crate::limits;

pub(super) struct Syntax {
    pub accepts: fn(&str) -> bool,
    /// Completes "write …".
    pub description: &'static str,
}

pub(super) const DNS_LABEL: Syntax = Syntax {
    accepts: is_dns_label,
    description: "1 to 63 lower-case letters, digits or '-', with a letter or digit at each end",
};
pub(super) const DNS_NAME: Syntax = Syntax {
    accepts: is_dns_name,
    description: "1 to 253 lower-case letters, digits, '-' or '.', with a letter or digit at each end",
};
pub(super) const DOMAIN: Syntax = Syntax {
    accepts: |text| {
        let text = text.strip_suffix('.').unwrap_or(text);
        is_dns_name(text) && text.contains('.') && text.split('.').all(is_dns_label)
    },
    description: "a fully qualified domain in lower case, such as db.example.com",
};
pub(super) const IP_ADDRESS: Syntax =
    Syntax { accepts: |text| text.parse::<IpAddr>().is_ok(), description: "an IPv4 or IPv6 address" };
/// Seeds end up on a command line that a shell reads, joined by commas.
pub(super) const SEED: Syntax = Syntax {
    accepts: |text| {
        let is_name = |seed: &str| seed.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        text.contains(|c| c != ',')
            && text.split(',').all(|seed| is_name(seed) || seed.parse::<IpAddr>().is_ok())
    },
    description: "a host name or an IP address, without a port, brackets or spaces",
};
pub(super) const QUALIFIED_NAME: Syntax = Syntax {
    accepts: is_qualified_name,
    description: "up to 63 letters, digits, '-', '_' or '.', after an optional prefix such as example.com/",
};
pub(super) const IMAGE_REPOSITORY: Syntax = Syntax {
    accepts: |text| {
        // A colon before the last slash is a registry's port.
        let name = text.rsplit('/').next().unwrap_or_default();
        !name.is_empty() && !name.contains(':') && text.chars().all(|c| c.is_ascii_graphic())
    },
    description: "an image's name without its tag, or leave the field out",
};
pub(super) const IMAGE_TAG: Syntax = Syntax {
    accepts: is_image_tag,
    description: "an image tag, such as 2026.2.4, with an optional @sha256:… digest",
};

pub(super) const LABEL_VALUE: Syntax = Syntax {
    accepts: |text| text.is_empty() || is_label_word(text),
    description: "up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end",
};
pub(super) const ANNOTATION_KEY: Syntax = Syntax {
    accepts: |text| is_qualified_name(&text.to_ascii_lowercase()),
    description: QUALIFIED_NAME.description,
};

/// Letters and digits, with any of `inner` between them.
fn is_word(text: &str, inner: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain) && text.ends_with(plain) && text.chars().all(|c| plain(c) || inner.contains(c))
}

fn is_lower_case_word(text: &str) -> bool {
    is_word(text, "-") && !text.contains(|c: char| c.is_ascii_uppercase())
}

pub(super) fn is_dns_label(text: &str) -> bool {
    text.len() <= limits::DNS_LABEL && is_lower_case_word(text)
}

fn is_dns_name(text: &str) -> bool {
    text.len() <= limits::DNS_NAME && text.split('.').all(is_lower_case_word)
}

fn is_label_word(text: &str) -> bool {
    text.len() <= limits::DNS_LABEL && is_word(text, "-_.")
}

fn is_qualified_name(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_word(name),
        None => is_label_word(text),
    }
}

fn is_image_tag(text: &str) -> bool {
    let (tag, digest) = text.split_once('@').map_or((text, None), |(tag, digest)| (tag, Some(digest)));
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && digest.is_none_or(|digest| digest.contains(':') && is_word(digest, ":"))
}
