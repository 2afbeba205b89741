//! Lists of glob patterns that pick datacenters and keyspaces.

/// Later patterns win, and `!` excludes. A list that is empty, or starts by excluding, starts from all.
pub fn selects(patterns: &[String], name: &str) -> bool {
    let from_all = patterns.first().is_none_or(|first| first.starts_with('!'));
    patterns.iter().fold(from_all, |selected, pattern| match pattern.strip_prefix('!') {
        Some(excluded) => selected && !matches(excluded.as_bytes(), name.as_bytes()),
        None => selected || matches(pattern.as_bytes(), name.as_bytes()),
    })
}

/// Tables are not modelled: naming one picks its keyspace, and excluding one leaves the keyspace in.
pub fn for_keyspaces(patterns: &[String]) -> Vec<String> {
    let widen = |pattern: &String| match pattern.split_once('.') {
        Some((_, table)) if pattern.starts_with('!') && table != "*" => "!".to_owned(),
        Some((keyspace, _)) => keyspace.to_owned(),
        None => pattern.clone(),
    };
    patterns.iter().map(widen).collect()
}

fn matches(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([], _) => name.is_empty(),
        ([b'*', rest @ ..], _) => (0..=name.len()).any(|skipped| matches(rest, &name[skipped..])),
        ([b'{', rest @ ..], _) => split_at(rest, b'}').is_some_and(|(choices, rest)| {
            choices.split(|byte| *byte == b',').any(|choice| matches(&[choice, rest].concat(), name))
        }),
        (_, []) => false,
        ([b'[', rest @ ..], [first, tail @ ..]) => {
            split_at(rest, b']').is_some_and(|(class, rest)| in_class(class, *first) && matches(rest, tail))
        }
        ([b'?', rest @ ..], [_, tail @ ..]) => matches(rest, tail),
        ([b'\\', literal, rest @ ..] | [literal, rest @ ..], [first, tail @ ..]) => {
            literal == first && matches(rest, tail)
        }
    }
}

fn split_at(pattern: &[u8], closer: u8) -> Option<(&[u8], &[u8])> {
    let end = pattern.iter().position(|byte| *byte == closer)?;
    Some((&pattern[..end], &pattern[end + 1..]))
}

fn in_class(class: &[u8], byte: u8) -> bool {
    match class {
        [b'!', rest @ ..] => !in_class(rest, byte),
        [first, b'-', last] => (*first..=*last).contains(&byte),
        _ => class.contains(&byte),
    }
}
