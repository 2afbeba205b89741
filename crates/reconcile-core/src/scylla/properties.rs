//! Property tests of the small formats, over every short text or every combination of their parts.

use std::net::IpAddr;

use scylla_api::v1::ScyllaClusterSpec;
use scylla_api::{labels, validate};
use scylla_protocol::Address;
use scylla_protocol::{HostRecord, Membership, Order, OrderKind, decode};
use serde_json::json;

use crate::scylla::Image;

/// Every text of one to four pieces.
fn texts(pieces: &[&str]) -> Vec<String> {
    let mut all = vec![String::new()];
    for _ in 0..4 {
        let longer = all.iter().flat_map(|text| pieces.iter().map(move |piece| format!("{text}{piece}")));
        all = longer.chain([String::new()]).collect();
    }
    all.retain(|text| !text.is_empty());
    all
}

fn accepts(spec: &ScyllaClusterSpec, field: &str) -> bool {
    !validate("db", spec).iter().any(|error| error.field.starts_with(field))
}

#[test]
fn an_address_is_one_harmless_word_and_survives_printing() {
    let all = texts(&["10.0.0.", "1", "::", ":", "F", "a-b", ".", " ", ",", "$", "é", "[", "%"]);
    let addresses: Vec<_> = all.iter().filter_map(|text| Some((text, Address::parse(text)?))).collect();
    assert!(addresses.iter().filter(|(_, address)| address.ip().is_some()).count() > 20);
    for (text, address) in addresses {
        assert!(!address.to_string().contains([' ', ',', '$', 'é', '[', '%']), "{text}");
        assert_eq!(address.ip(), text.parse::<IpAddr>().ok());
        assert_eq!(serde_json::from_value::<Address>(json!(address)).unwrap(), address);
    }
}

#[test]
fn an_external_seed_is_accepted_exactly_if_a_member_can_use_it() {
    let mut spec = ScyllaClusterSpec::default();
    for seeds in texts(&["10.0.0.1", "fd00::", "db", ":7000", ",", " "]) {
        let usable: Vec<_> = seeds.split(',').filter(|seed| !seed.is_empty()).map(Address::parse).collect();
        spec.external_seeds = vec![seeds.clone()];
        let is_usable = !usable.is_empty() && usable.iter().all(Option::is_some);
        assert_eq!(accepts(&spec, "spec.externalSeeds"), is_usable, "{seeds}");
    }
}

#[test]
fn an_image_gives_back_the_version_that_it_was_made_with() {
    let (mut spec, mut accepted) = (ScyllaClusterSpec::default(), 0);
    for repository in texts(&["scylla", "example.com", ":5000", "/", "@sha256"]) {
        for (version, series) in
            [("2026.1.3", Some((2026, 1))), ("6.2.0@sha256:ab", Some((6, 2))), ("x", None)]
        {
            (spec.repository, spec.version) = (repository.clone(), version.to_owned());
            if accepts(&spec, "spec.repository") {
                let image = Image::of(&spec);
                assert_eq!((image.version(), image.series()), (version, series), "{image}");
                accepted += 1;
            }
        }
    }
    assert!(accepted > 500, "only {accepted} images were accepted");
}

#[test]
fn a_record_reads_back_over_any_earlier_one() {
    let records = ["a", "b"].into_iter().flat_map(|host| {
        [Membership::Joining, Membership::Joined, Membership::Left].into_iter().flat_map(move |membership| {
            [None, Some("uid".to_owned())].map(|volume| HostRecord {
                host_id: host.into(),
                membership,
                volume,
            })
        })
    });
    for (earlier, record) in records.clone().flat_map(|a| records.clone().map(move |b| (a.clone(), b))) {
        let mut annotations = earlier.annotations();
        annotations.extend(record.annotations());
        assert_eq!(HostRecord::read(&json!(annotations)), Some(record), "over {earlier:?}");
    }
}

#[test]
fn an_order_reads_back_whole_or_not_at_all_and_a_later_release_may_add_to_it() {
    for parts in 0..64 {
        let has = |part: u8| parts & (1 << part) != 0;
        let text = |part| has(part).then(|| "\"é\\\n".to_owned());
        let order = Order {
            claimed: has(0),
            host: text(1),
            tag: text(2),
            ignore: text(3).into_iter().collect(),
            force: has(4),
            is_empty: has(5),
            ..Order::new(OrderKind::Replace, "uid")
        };
        let written = Order::annotations(Some(&order))[labels::ORDER].clone().unwrap();
        let read = |text: &str| decode::<Order>(&text.into());
        assert_eq!(read(&written).as_ref(), Some(&order));
        assert!(written.char_indices().all(|(end, _)| read(&written[..end]).is_none()), "{written}");
        let later = written.replace("\"Replace\"", "\"Rebalance\",\"more\":[{}]");
        let read = read(&later).unwrap();
        let claimed =
            Order::annotations(Some(&Order { claimed: true, ..read.clone() }))[labels::ORDER].clone();
        assert!(claimed.unwrap().contains("\"more\":[{}]"));
        assert_eq!(
            Order { other_fields: Default::default(), ..read },
            Order { kind: OrderKind::Unknown, ..order }
        );
    }
}
